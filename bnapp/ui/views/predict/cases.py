"""The scored cases of two tabs: an uploaded file, or else the project's own rows."""

from dataclasses import dataclass
from functools import partial

from bnapp.prediction.case_scores import CaseScores
from bnapp.prediction.case_scoring import score_cases
from bnapp.ui import jobs
from bnapp.ui.components import uploads
from bnapp.ui.session import Upload
from bnapp.ui.views.predict.context import PredictContext

_JOB_TITLE = "Predicting"


@dataclass(frozen=True, eq=False)
class CaseSource:
    upload: Upload | None

    @property
    def name(self) -> str:
        return self.upload.name if self.upload else "the project's data"

    @property
    def expression(self) -> str:
        """The Python for the cases, after `PredictContext.model_code`."""
        return repr(self.upload.name) if self.upload else "data"

    def score_cases(self, page: PredictContext) -> CaseScores | None:
        """Return the scores, or None if the visitor stopped the job."""
        network, upload = page.network, self.upload
        if upload is None:
            score_rows = partial(score_cases, network, page.evaluation.data, [page.target])
            return page.request.run_job(_JOB_TITLE, page.analysis, score_rows)
        table = uploads.read_raw_upload(upload)
        return jobs.run_job(
            _JOB_TITLE, (network, upload), score_cases, network, table, [page.target]
        )


def render_case_uploader(page: PredictContext) -> CaseSource:
    label = "New cases: the same columns, with blanks where a value is unknown"
    scope = page.request.data.variables
    return CaseSource(uploads.render_retained_uploader(label, "predict-cases", scope))
