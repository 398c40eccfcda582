import lxml.html

from vnn.pipelines.report import report


def page_of(store, **options):
    return lxml.html.parse(report(store.root.uri, **options).out).getroot()


def text(page, section):
    return " ".join(page.get_element_by_id(section).text_content().split())


def tiles(page):
    return [" ".join(" ".join(tile.itertext()).split()) for tile in page.find_class("tiles")[0]]


def edit(table, part, change):
    table.replace(part, [row | change(row) for row in table.rows(part)])
