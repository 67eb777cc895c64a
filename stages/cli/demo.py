"""The command `demo`: a page on 127.0.0.1 to try a model."""

from importlib.util import find_spec
from typing import Any

from styledial.pipeline.core.errors import UserError
from styledial.stages.cli.model_options import load_predictor
from styledial.stages.cli.ui import require_free

FORM_BYTES = 2**16  # beside the file
RECONNECT_SECONDS = 600  # a browser may freeze a tab in the background, whose photo is then kept


def run(model: str, port: int, whole: bool, trust_code: bool) -> None:
    if not find_spec("nicegui"):
        raise UserError("The demo needs NiceGUI. Install styledial with its extra, [demo].")
    require_free(port)

    from nicegui import app, ui  # slow to import, so not before the checks
    from starlette.formparsers import MultiPartParser
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.responses import PlainTextResponse

    from styledial.pipeline.inference.demo import MAX_BYTES, Page

    predictor = load_predictor(model, trust_code, whole=whole)

    most = MultiPartParser.spool_max_size = MAX_BYTES + FORM_BYTES  # so that none reaches a disk

    @app.middleware("http")
    async def limit(request: Any, proceed: Any) -> Any:
        """The page's own limit binds only a browser."""
        if request.method == "POST" and int(request.headers.get("content-length", most + 1)) > most:
            return PlainTextResponse("The upload is too large, or has no stated length.", 413)
        return await proceed(request)

    @ui.page("/")
    def visit() -> None:
        Page(predictor, model)

    # Or a web site could reach it, under a name of its own that points to this machine.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.on_startup(lambda: print(f"Open http://127.0.0.1:{port}. Ctrl-C stops it.", flush=True))
    ui.run(
        host="127.0.0.1",
        port=port,
        title="styledial",
        show=False,
        reload=False,
        reconnect_timeout=RECONNECT_SECONDS,
        show_welcome_message=False,
    )
