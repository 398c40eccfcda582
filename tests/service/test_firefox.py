"""The page's main flows in Firefox. Playwright drives only its own build, so this is WebDriver."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select

from tests.service.conftest import bracket
from tests.service.servers import wait_for

pytestmark = pytest.mark.slow


class Firefox(webdriver.Firefox):
    def one(self, selector):
        return self.find_element("css selector", selector)

    def read(self, selector, name="textContent"):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e[arguments[1]])"
        return self.execute_script(script, selector, name)

    def expect(self, selector, text):
        wait_for(lambda: text in "".join(self.read(selector)), 60)

    def expect_picture(self, selector):
        wait_for(lambda: any(self.read(selector, "naturalWidth")), 60)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(downloads):
    program, driver = map(shutil.which, ("firefox", "geckodriver"))
    if not (program and driver):
        pytest.skip("firefox or geckodriver is not on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)  # or it asks its makers for settings
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    with Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


@pytest.fixture(autouse=True)
def _blank_page(firefox):
    """An address that differs only after its # would keep the last test's page."""
    firefox.get("about:blank")


def test_upload_reload_compare_and_download(firefox, server, kit, downloads, tmp_path):
    (file := tmp_path / "large.stl").write_bytes(bracket().apply_scale(2).export(file_type="stl"))
    firefox.get(server.url)
    firefox.expect_picture(".card img")
    firefox.one("#file").send_keys(str(file))
    firefox.expect(".card .verdict", "Rescaled")
    firefox.refresh()
    firefox.expect(".card .verdict", "Rescaled")
    firefox.one(".compare").click()
    firefox.expect("#differences", "the query at another size")
    firefox.expect_picture("#differences img")
    [name] = firefox.read("#viewer-name")
    firefox.one("#download").click()
    saved = downloads / name
    wait_for(lambda: saved.exists() and saved.read_bytes() == (kit.parent / name).read_bytes(), 60)


def test_words_filter_turn_more_like_this_and_back(firefox, server):
    firefox.get(f"{server.url}/#catalog=shapes")
    firefox.expect("[aria-label=Label]", "table (16)")
    firefox.one("#words").send_keys("table 0002")
    Select(firefox.one("[aria-label=Label]")).select_by_value("table")
    firefox.expect("#status", "results")
    names = firefox.read(".card .name")
    assert names[0] == "table_0002.off"
    firefox.one(".card").click()
    wait_for(lambda: len(firefox.read("#views img")) == 12, 60)
    ActionChains(firefox).send_keys(Keys.LEFT, Keys.LEFT).perform()
    assert firefox.read("#views img:not([hidden])", "alt") == ["View 12"]
    firefox.one("#similar").click()
    firefox.expect(".card .verdict", "The query")
    firefox.back()
    firefox.expect("dialog[open] h2", names[0])
    assert firefox.read(".card .name") == names


def test_a_sketch(firefox, server):
    firefox.get(server.url)
    firefox.expect_picture(".card img")
    firefox.one("#draw").click()
    stroke = ActionChains(firefox, 0).click_and_hold(firefox.one("#pad"))
    stroke.move_by_offset(0, -90).move_by_offset(120, 0).move_by_offset(0, 90).release().perform()
    firefox.one("#search-sketch").click()
    firefox.expect("#status", "results, best first")
    firefox.expect_picture("#query-picture")
