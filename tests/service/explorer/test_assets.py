import re
from importlib import resources


def test_plotly_comes_from_its_package_zipped_and_is_cached_for_good(client):
    address = re.search(r'src="(static/plotly[^"]+)"', client.get("/").text)[1]
    installed = (resources.files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    zipped, plain = client.get(address), client.get(address, headers={"Accept-Encoding": "identity"})
    assert zipped.content == plain.content == installed
    assert zipped.num_bytes_downloaded < len(installed) / 2
    assert "content-encoding" not in plain.headers
    assert "immutable" in zipped.headers["cache-control"]


def test_modules_are_revalidated_rather_than_sent_again(client):
    first = client.get("/static/main.js")
    assert first.headers["cache-control"] == "no-cache"
    assert client.get("/static/main.js", headers={"If-None-Match": first.headers["etag"]}).status_code == 304


def test_only_the_pages_own_files_are_served(client):
    for name in ("plotly-0.0.1.min.js", "absent.js", "%2e%2e", "..%2froutes.py", "%00"):
        assert client.get(f"/static/{name}").status_code == 404
