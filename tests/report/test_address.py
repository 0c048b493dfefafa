"""Back, reloading and links."""

from report_cases import FOUND, MARKED, TRUTH

CONTROLS = "[...document.querySelectorAll('input, select')].map((each) => [each.value, each.checked])"


def view(page):
    return page.run(CONTROLS), page.text("body"), page.texts("[aria-selected]")


def test_reloading_a_link_and_coming_back_all_give_the_same_view(visit, write_report):
    page = visit(write_report(MARKED, TRUTH))
    opening = view(page)
    page.fill("#score-value", "0.15")
    page.choose("#tiou", "0.3")
    page.choose("#class", "jump")
    page.choose("#outcome", "Correct")
    page.choose("#case-order", "Lowest score")
    page.choose("#video-order", "Most errors")
    page.fill("#search", "w")
    page.click("#classes th:nth-child(2) button")
    page.click("#next")
    page.click("#zoom-in")
    chosen, link = view(page), page.run("location.href")
    assert (page.text("#video-name"), page.totals()) == ("two", [1, 0, 0, 0, 1, 1])
    assert all(part != before for part, before in zip(chosen, opening, strict=True))

    page.driver.refresh()
    assert view(page) == chosen
    page.driver.get(write_report(FOUND, out="other.html").as_uri())
    page.driver.back()
    page.expect(lambda: view(page), chosen)
    assert view(visit(link)) == chosen


def test_back_and_forward_go_one_choice_at_a_time(visit, write_report):
    page = visit(write_report(FOUND, TRUTH))
    views = [view(page)]
    for act in (
        lambda: page.fill("#score-value", "0.35"),  # four keys, and one step
        lambda: page.choose("#class", "jump"),
        lambda: page.click("#videos > :last-child"),
        lambda: page.click("#next"),
    ):
        act()
        views.append(view(page))
    for earlier in reversed(views[:-1]):
        page.driver.back()
        page.expect(lambda: view(page), earlier)
    page.driver.forward()
    page.expect(lambda: view(page), views[1])


def test_a_link_finds_its_place_in_a_page_that_was_written_again(visit, write_report):
    page = visit(write_report(FOUND))
    page.click("#cases > :last-child")
    details, link = page.text("#details"), page.run("location.href")
    write_report({"added": [(0, 5, "bow", 1)]} | FOUND)
    assert visit(link).texts("#video-name, #details") == ["two", details]


def test_what_a_page_does_not_know_in_an_address_is_passed_over(visit, write_report):
    report = write_report(FOUND, TRUTH)
    opening = view(visit(report))
    odd = "video=gone&class=%zz&tiou=9&score=high&segment=1_2&zoom=5_1&t=&outcome=__proto__&order=x&classes=y"
    assert view(visit(f"{report.as_uri()}#{odd}")) == opening
