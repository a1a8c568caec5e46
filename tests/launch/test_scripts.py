"""Users' scripts get the right verdict, at the right line."""

from tests.launch import cases, rehearse


@rehearse.with_cases(cases.HEALTHY)
class Healthy(rehearse.Rehearsal):
    pass


@rehearse.with_cases(cases.FAILING)
class Failing(rehearse.Rehearsal):
    pass


@rehearse.with_cases(cases.THREADS)
class ForumThreads(rehearse.Rehearsal):
    pass
