"""The route that serves plotly.js from the installed plotly package."""

from importlib.metadata import distribution

from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route

_PLOTLY = distribution("plotly")
# Streamlit does not compress responses under static/, which saves time.
PLOTLY_SCRIPT = f"static/plotly-{_PLOTLY.version}.min.js"


def _serve_plotly_script(request: Request) -> FileResponse:
    path = str(_PLOTLY.locate_file("plotly/package_data/plotly.min.js"))
    return FileResponse(path, headers={"Cache-Control": "public, max-age=31536000, immutable"})


# Any prefix matches, so that the route works under every base URL path.
ROUTES = [Route(f"/{{prefix:path}}{PLOTLY_SCRIPT}", _serve_plotly_script)]
