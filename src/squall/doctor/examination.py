"""From evidence to findings."""

from collections.abc import Iterator

from squall.app.facts import streams
from squall.doctor import catalogue
from squall.doctor.anomalies import LEAST_HISTORY, anomalies_in, watched
from squall.doctor.consumer import Feed
from squall.doctor.evidence import Evidence
from squall.doctor.lag import Limits, diagnose_lag
from squall.doctor.losses import diagnose_drops, diagnose_errors, diagnose_queues
from squall.doctor.patient import Patient
from squall.doctor.readers import diagnose_readers
from squall.doctor.result import Diagnosis, Findings, Gap
from squall.doctor.series import ACCOUNT
from squall.doctor.sizing import sizing_of
from squall.doctor.throttles import diagnose_streams, diagnose_tables, diagnose_throttles
from squall.doctor.timeouts import call_times, diagnose_timeouts
from squall.words import counted, duration

# What follows from other troubles comes after them, however bad it is.
_EFFECTS = (
    "events-dropped",
    "dead-letters",
    "dead-letters-expiring",
    "queue-backlog",
    "account-limit",
)
_SEVERITIES = ("error", "warning", "note")
_MOST_NAMED = 5


def examine(evidence: Evidence, limits: Limits | None = None) -> Findings:
    limits = limits or Limits()
    patients = [Patient(evidence, function) for function in evidence.functions]
    diagnoses = [
        *diagnose_tables(evidence),
        *(diagnosis for patient in patients for diagnosis in _diagnose(patient, limits)),
        *diagnose_streams(evidence),
        *diagnose_queues(evidence),
    ]
    start, end = evidence.span or (None, None)
    return Findings(
        subject=evidence.subject,
        start=start,
        end=end,
        examined=_examined(evidence),
        diagnoses=tuple(sorted(diagnoses, key=_urgency)),
        anomalies=tuple(sorted(anomalies_in(evidence), key=lambda anomaly: anomaly.time)),
        calls=tuple(call for patient in patients for call in call_times(patient)),
        sizings=tuple(filter(None, map(sizing_of, patients))),
        gaps=(*evidence.gaps, *_gaps(evidence, patients, limits)),
    )


def is_news(findings: Findings, shown: Findings) -> bool:
    """Whether more than the numbers have changed."""

    def gist(of: Findings) -> object:
        return of.status, {(each.cause, each.resource, each.severity) for each in of.diagnoses}

    latest = max((anomaly.time for anomaly in shown.anomalies), default=0)
    return gist(findings) != gist(shown) or any(each.time > latest for each in findings.anomalies)


def _diagnose(patient: Patient, limits: Limits) -> Iterator[Diagnosis]:
    throttles, timeouts = diagnose_throttles(patient), diagnose_timeouts(patient)
    lag, its_cause = diagnose_lag(patient, limits, throttles, timeouts) or (None, None)
    yield from (each for each in (lag, throttles, timeouts) if each and each is not its_cause)
    readers = diagnose_readers(Feed.of(patient))
    if readers and not (lag and lag.cause == readers.cause and lag.severity != "note"):
        yield readers
    explained = (timeouts and timeouts.severity != "note") or (
        lag
        and lag.severity != "note"
        and lag.cause in ("outage", "poison-record", "intermittent-errors")
    )
    if not explained and (errors := diagnose_errors(patient)):
        yield errors
    yield from diagnose_drops(patient)


def _urgency(diagnosis: Diagnosis) -> tuple[bool, bool, int]:
    is_note = diagnosis.severity == "note"
    severity = 0 if diagnosis.cause == "table-throttled" else _SEVERITIES.index(diagnosis.severity)
    return is_note, diagnosis.cause in _EFFECTS, severity


def _examined(evidence: Evidence) -> tuple[str, ...]:
    records = evidence.records.values()
    counts = {
        "metric": sum(map(bool, evidence.series)),
        "data point": sum(map(len, evidence.series)),
        "REPORT line": sum(len(each.reports) for each in records),
        "traced invocation": sum(len(each.traced) for each in records),
        "guarded call": sum(len(each.guarded) for each in records),
    }
    return tuple(counted(count, noun) for noun, count in counts.items() if count)


def _gaps(evidence: Evidence, patients: list[Patient], limits: Limits) -> Iterator[Gap]:
    seen = [patient for patient in patients if _is_seen(patient)]
    is_anything_known = any(
        each.metric and evidence.metric(each.metric, each.resource, each.statistic)
        for each in evidence.series
        if each.resource != ACCOUNT
    )
    series = watched(evidence)
    is_long_enough = any(len(each) > LEAST_HISTORY for each in series)
    if not seen and not is_anything_known and not (series and not patients):
        remedy = "Check the region and the time span; an idle app has no metrics."
        yield Gap("There is no data to examine.", remedy, blinds=True)
        return
    if series and not is_long_enough:
        text = f"No series has over {LEAST_HISTORY} points, so anomalies were not looked for."
        yield Gap(text, "Give a longer span.", blinds=not (seen or is_anything_known))
    if unknown := [each.label for each in series if each.metric is None and not patients]:
        remedy = "For a diagnosis, label the series as CloudWatch does, such as IteratorAge."
        yield Gap(f"Only anomalies were looked for in {_some(unknown)}.", remedy)
    if idle := [patient.id for patient in patients if not _is_seen(patient)]:
        yield Gap(
            f"No invocation of {_some(idle)} was seen.", blinds=not seen and not is_anything_known
        )
    yield from _gaps_of_functions(seen, limits)


def _gaps_of_functions(patients: list[Patient], limits: Limits) -> Iterator[Gap]:
    consumers = [patient for patient in patients if patient.metric(catalogue.ITERATOR_AGE)]
    feeds = [Feed.of(patient) for patient in consumers]
    kept = duration(streams.DEFAULT_RETENTION_S)
    lacks = [
        (
            [p for p in patients if not p.is_described],
            "The settings of {} are not known.",
            "Give --template.",
        ),
        (
            [feed.patient for feed in feeds if not feed.mapping and not limits.retention_s],
            f"The stream that {{}} reads is taken to keep records for {kept}.",
            "Give --retention if it does not.",
        ),
        (
            [p for p in consumers if sum(mapping.kind != "sqs" for mapping in p.mappings) > 1],
            "{} reads several streams, and Lambda gives one IteratorAge for them all.",
            "",
        ),
        (
            [p for p in patients if not p.metric(catalogue.ERRORS)],
            "There is no Errors metric for {}, so failures could be missed.",
            "",
        ),
        (
            [p for p in patients if not p.records.reports],
            "There are no REPORT lines for {}, so memory was not examined.",
            "",
        ),
        (
            [p for p in patients if not p.calls()],
            "No trace or guard metric shows the calls of {}, so their time is unknown.",
            "Switch on Tracing and instrument the clients, or use squall.guard.",
        ),
    ]
    for lacking, text, remedy in lacks:
        if lacking:
            yield Gap(text.format(_some([patient.id for patient in lacking])), remedy)
    for patient in patients:
        reads_stream = any(each.kind != "sqs" and each.enabled for each in patient.mappings)
        if reads_stream and not patient.metric(catalogue.ITERATOR_AGE):
            yield Gap(
                f"There is no IteratorAge for {patient.id}, so its lag is unknown.", blinds=True
            )


def _is_seen(patient: Patient) -> bool:
    metrics = (each for each in catalogue.METRICS.values() if each.namespace == catalogue.LAMBDA)
    records = patient.records
    return bool(records.reports or records.traced or records.guarded) or any(
        map(patient.metric, metrics)
    )


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
