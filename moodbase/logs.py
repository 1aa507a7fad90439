"""Log lines that say where something went wrong, and never with whose data."""

import logging
import traceback
from http import HTTPStatus


class DiscreetFormatter(logging.Formatter):
    """Give a request's route in place of its path, and an exception's type and frames without its text.

    A path can hold a patient's link, and an exception's text can quote a row or what was typed.
    """

    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record)} {record.levelname} {record.name}: {_message(record)}"]
        error = record.exc_info[1] if record.exc_info else None
        seen = set()
        while error is not None and id(error) not in seen:
            seen.add(id(error))
            lines += [frame.rstrip() for frame in traceback.format_tb(error.__traceback__)]
            lines.append(f"{type(error).__module__}.{type(error).__qualname__}{_code(error)}")
            error = error.__cause__ or error.__context__
        return "\n".join(lines)


def _message(record: logging.LogRecord) -> str:
    if request := getattr(record, "request", None):
        match = getattr(request, "resolver_match", None)
        status = HTTPStatus(getattr(record, "status_code", 500))
        return f"{status.value} {status.phrase} at {'/' + match.route if match else 'an unknown route'}"
    if record.name == "waitress":
        # Its arguments are request paths.
        return str(record.msg).partition(" /")[0]
    return record.getMessage()


def _code(error: BaseException) -> str:
    """The system's or database's own name for the fault, which holds no data."""
    code = next(filter(None, (getattr(error, name, None) for name in ("sqlite_errorname", "pgcode", "strerror"))), None)
    return f" ({code})" if code else ""
