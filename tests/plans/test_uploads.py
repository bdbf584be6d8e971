from boards.importers.uploads import LARGE_BYTES


def test_a_large_upload_is_imported_or_refused_like_a_small_one(instance):
    api = instance.new_owner().api
    rows = "key,title,body,blocked_on\n" + "".join(f"T{n},Task,{'x' * (LARGE_BYTES // 10)},\n" for n in range(31))

    def upload(text):
        return api.post("/api/boards/big/import", files={"file": text.encode()})

    broken = upload(rows + "A,One,,B\nB,Two,,A\n")
    assert broken.status_code == 400 and "cycle" in broken.json()["detail"]
    assert api.get("/api/boards/big").status_code == 404
    assert upload(rows).json()["created"] == 31
    assert upload(rows.replace(",Task,", ",Other,")).json()["code"] == "different_plan"
