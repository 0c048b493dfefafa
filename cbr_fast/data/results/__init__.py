"""Files of detections and proposals."""
