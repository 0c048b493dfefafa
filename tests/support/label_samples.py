"""The same two actions in each format of labels. Frames come at two a second."""

import json

EXPECTED = [("a", 1.5, 4.0, "rear"), ("a", 3.0, 5.0, "self groom")]


def actions(annotations):
    return [
        (name, *segment, annotations.classes[label])
        for name, video in annotations.videos.items()
        for segment, label in zip(video.segments.tolist(), video.labels, strict=True)
    ]


def eaf(tiers, media='<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/My Videos/a.mp4" MIME_TYPE="video/mp4"/>'):
    """``tiers`` maps a name to its (start, end, value) annotations, in milliseconds."""
    times = sorted({time for own in tiers.values() for start, end, _ in own for time in (start, end)})
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{time}" TIME_VALUE="{time}"/>\n' for time in times)
    body = ""
    for name, own in tiers.items():
        body += f'<TIER LINGUISTIC_TYPE_REF="default-lt" TIER_ID="{name}">\n'
        for start, end, value in own:
            body += (
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{name}{start}" TIME_SLOT_REF1="t{start}" '
                f'TIME_SLOT_REF2="t{end}"><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>'
                "</ALIGNABLE_ANNOTATION></ANNOTATION>\n"
            )
        body += "</TIER>\n"
    document = f"<HEADER>{media}</HEADER>\n<TIME_ORDER>\n{slots}</TIME_ORDER>\n{body}"
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT>\n{document}</ANNOTATION_DOCUMENT>\n'
    )


def region(first, last, label):
    value = {"ranges": [{"start": first, "end": last}], "timelinelabels": [label]}
    return {"type": "timelinelabels", "from_name": "l", "to_name": "video", "value": value}


REGIONS = [region(4, 8, "rear"), region(7, 10, "self groom")]
UPLOAD = "/data/upload/3/0a1b2c3d-a.mp4"
_MARKS = [(frame, int(3 <= frame < 8), int(6 <= frame < 10)) for frame in range(12)]

SAMPLES = {
    "milliseconds": ("l.csv", "video,Start (ms),End (ms),label\na,1500,4000,rear\na,3000,5000,self groom\n"),
    "frames": ("l.csv", "video,start_frame,end_frame,label\na,3,8,rear\na,6,10,self groom\n"),
    "durations": ("l.csv", "video,onset,duration,label\na,1.5,2.5,rear\na,3,2,self groom\n"),
    "SimBA": (
        "l.csv",
        "Video,Event,Start_time,End Time,Start_frame,End_frame,Bout_time\n"
        "a,rear,1.5,4.0,45,119,2.5\na,self groom,3.0,5.0,90,149,2.0\n",
    ),
    "one recording": ("a_labels.csv", "start,end,behavior\n1.5,4,rear\n3,5,self groom\n"),
    "Audacity": ("a.txt", "1.500000\t4.000000\trear\n\\\t900.0\t4000.0\n3.000000\t5.000000\tself groom\n"),
    "Raven": (
        "a.Table.1.selections.txt",
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tCall\n"
        "1\tWaveform 1\t1\t1.5\t4.0\t10.5\t90.5\trear\n1\tSpectrogram 1\t1\t1.5\t4.0\t10.5\t90.5\trear\n"
        "2\tSpectrogram 1\t1\t3.0\t5.0\t10.5\t90.5\tself groom\n",
    ),
    "BORIS, aggregated": (
        "l.csv",
        "Observation id,Time offset (s),FPS (frame/s),Subject,Behavior,Behavior type,Start (s),Stop (s),"
        "Media file name\no1,10,25,m1,rear,STATE,11.5,14,C:\\v\\a.mp4\n"
        "o1,10,25,m1,nip,POINT,12,12,C:\\v\\a.mp4\n"
        "o1,10,25,m1,self groom,STATE,13,15,C:\\v\\a.mp4\n",
    ),
    "BORIS, tabular": (
        "l.csv",
        "Observation id,o1,,,,\n,,,,,\nTime offset (s),0.5,,,,\n"
        "Time,Media file path,FPS,Subject,Behavior,Status\n"
        "2.0,a.mp4,25.0,m1,rear,START\n3.5,a.mp4,25.0,m1,self groom,START\n"
        "4.5,a.mp4,25.0,m1,rear,STOP\n5.5,a.mp4,25.0,m1,self groom,STOP\n",
    ),
    "ELAN": ("session.eaf", eaf({"body": [(1500, 4000, "rear")], "paws": [(3000, 5000, "self groom")]})),
    "ELAN, a tier a class": (
        "a.eaf",
        eaf({"rear": [(1500, 4000, "")], "self groom": [(3000, 5000, "")]}, ""),
    ),
    "ELAN's table": (
        "l.tsv",
        "Tier\tBegin Time - msec\tEnd Time - msec\tAnnotation\tFile\n"
        "body\t1500\t4000\trear\ta.eaf\nself groom\t3000\t5000\t\ta.eaf\n",
    ),
    "ELAN's table, a column a tier": (
        "a.txt",
        "Begin Time - hh:mm:ss.ms\tBegin Time - ss.msec\tEnd Time - hh:mm:ss.ms\tEnd Time - ss.msec\t"
        "Duration - ss.msec\tbody\tpaws\n00:00:01.500\t1.5\t00:00:04.000\t4.0\t2.5\trear\t\n"
        "00:00:03.000\t3.0\t00:00:05.000\t5.0\t2.0\t\tself groom\n",
    ),
    "ELAN's table, no header": (
        "a.txt",
        "body\t\t00:00:01.500\t1.5\t1500\t00:00:04.000\t4.0\t4000\t00:00:02.500\t2.5\t2500\trear\n"
        "body\t\t00:00:03.000\t3.0\t3000\t00:00:05.000\t5.0\t5000\t00:00:02.000\t2.0\t2000\tself groom\n",
    ),
    "Label Studio": (
        "l.json",
        json.dumps([{"data": {"video": UPLOAD}, "annotations": [{"result": REGIONS}]}]),
    ),
    "Label Studio, JSON-MIN": ("l.json", json.dumps([{"video": UPLOAD, "l": [r["value"] for r in REGIONS]}])),
    "Label Studio, storage": ("7.json", json.dumps({"result": REGIONS, "task": {"data": {"video": UPLOAD}}})),
    "triples": ("l.json", json.dumps({"a": {"actions": [["rear", 1.5, 4], ["self groom", 3, 5]]}})),
    "Charades": (
        "l.csv",
        'id,script,actions,length\na,"Up, down.",rear 1.50 4.00;self groom 3.00 5.00,6.5\n',
    ),
    "DeepEthogram": (
        "a_labels.csv",
        ",background,rear,self groom\n" + "".join(f"{n},{int(not x + y)},{x},{y}\n" for n, x, y in _MARKS),
    ),
    "0/1 columns, no clock": ("a.csv", "rear,self groom\n" + "".join(f"{x},{y}\n" for _, x, y in _MARKS)),
    "0/1 columns, in seconds": (
        "l.csv",
        "video,time,rear,self groom\n" + "".join(f"a,{n / 2},{x == 1},{y == 1}\n" for n, x, y in _MARKS),
    ),
}
