"""Runs inside the sandbox: uses a model as MLflow's own users do."""

import base64
import http.client
import json
import socket
import sys
import time
from pathlib import Path

PHOTO = Path("photo.png").read_bytes()


def load(uri):
    import mlflow
    import pandas

    model = mlflow.pyfunc.load_model(uri)
    assert (
        "/code/" in sys.modules["styledial.pipeline.inference.pyfunc"].__file__
    )  # the copy in the model
    rows = [{"photo": PHOTO, "to": "45"}, {"photo": PHOTO, "like": PHOTO}]
    by_label, by_reference = model.predict(pandas.DataFrame(rows), params={"seed": 2})["result"]
    assert by_label != by_reference
    Path("loaded.png").write_bytes(by_label)
    mlflow.register_model(uri, "ager")


def ask():
    deadline = time.monotonic() + 120
    while socket.socket().connect_ex(("127.0.0.1", 5000)):
        assert time.monotonic() < deadline, "the server did not start"
        time.sleep(0.5)
    row = {"photo": base64.b64encode(PHOTO).decode(), "to": "45"}
    body = json.dumps({"dataframe_records": [row], "params": {"seed": 2}})
    server = http.client.HTTPConnection("127.0.0.1", 5000)
    server.request("POST", "/invocations", body, {"Content-Type": "application/json"})
    (answer,) = json.load(server.getresponse())["predictions"]
    Path("served.png").write_bytes(base64.b64decode(answer["result"]))


if __name__ == "__main__":
    {"load": load, "ask": ask}[sys.argv[1]](*sys.argv[2:])
