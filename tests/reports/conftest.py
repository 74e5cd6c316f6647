import shutil

import pytest
from toys import write_graph
from word_lists import word_list_config

import sigmagraph


@pytest.fixture(scope="session")
def word_list(tmp_path_factory, store):
    """A word list of nine languages, which is a large graph, learned roughly."""
    folder = tmp_path_factory.mktemp("word_list")
    graph = write_graph(folder, word_list_config(folder, 9, steps=180))
    return sigmagraph.train(graph, [f"out={folder}/run"], progress=False)


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    # Without a Chromium of the system's, this takes Playwright's: `playwright install chromium`.
    program = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(
            viewport={"width": 1500, "height": 900}
        )
        page.set_default_timeout(90_000)
        page.route(
            lambda url: url.startswith("http") and "//127.0.0.1:" not in url,
            lambda route: route.abort(),
        )
        yield page
