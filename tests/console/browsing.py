"""A logged-in owner without a browser, who reads pages and sends their forms as a browser would."""

from collections import defaultdict
from html.parser import HTMLParser

from django.test import Client


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status = response, response.status_code
        self.html = response.getvalue().decode()
        self.tags, self.fields = [], defaultdict(list)
        self._words, self._within = [], None
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.append((tag, attrs))
        self._words.append(" ")
        name, kind = attrs.get("name"), attrs.get("type")
        if tag == "input" and name and (kind not in ("checkbox", "radio") or "checked" in attrs):
            self.fields[name].append(attrs.get("value") or ("on" if kind == "checkbox" else ""))
        elif tag in ("select", "textarea"):
            self._within = tag, name
            self.fields[name] = [""]
        elif tag == "option" and "selected" in attrs:
            self.fields[self._within[1]] = [attrs.get("value")]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._within = None

    def handle_data(self, data):
        self._words.append(data)
        if self._within and self._within[0] == "textarea":
            self.fields[self._within[1]] = [data.removeprefix("\n")]

    def having(self, css_class):
        return [attrs for _, attrs in self.tags if css_class in (attrs.get("class") or "").split()]


class Person:
    def __init__(self, owner):
        self.owner, self.client = owner, Client(headers={"Host": "localhost"})
        self.client.force_login(owner.user)

    def open(self, path, **headers):
        return Page(self.client.get(f"/admin/{path}", follow=True, headers=headers))

    def press(self, path, /, **values):
        return Page(self.client.post(f"/admin/{path}", values, follow=True))

    def submit(self, form, /, **changes):
        """Sends a form page, or the one at that path, back with these fields changed. False clears a tick."""
        form = self.open(form) if isinstance(form, str) else form
        values = {name: value for name, value in (form.fields | changes).items() if value is not False}
        return self.press(form.response.wsgi_request.get_full_path().removeprefix("/admin/"), **values)

    def in_bulk(self, listing, action, chosen, /, **more):
        """Ticks rows on a list, or on the one at that path, and presses an action's button."""
        return self.submit(listing, action=action, index=0, _selected_action=chosen, **more)
