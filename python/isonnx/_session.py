"""Running a model, with ONNX Runtime's calls."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from isonnx import _core
from isonnx._arguments import names
from isonnx._descriptions import ModelMetadata, NodeArg, describe
from isonnx._environment import (
    CPU_PROVIDER,
    ProviderOptions,
    Providers,
    check_providers,
    default_seed,
)
from isonnx._errors import Error, InvalidArgument
from isonnx._io_binding import IOBinding
from isonnx._options import Denotation, RunOptions, SessionOptions
from isonnx._ort_value import OrtValue
from isonnx._profile import Profile, Step
from isonnx._source import ModelLike, Source
from isonnx._state import State
from isonnx._values import from_datum, to_buffer, to_inputs


class InferenceSession:
    """A model made ready to run. Any number of threads may run it at once, and it pickles."""

    _profile: Profile | None

    def __init__(
        self,
        path_or_bytes: ModelLike,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        *,
        disabled_optimizers: Sequence[str] | None = None,
        **others: object,
    ) -> None:
        """The model is a path, bytes or a ModelProto.

        `disabled_optimizers` names passes to leave out of the file at `optimized_model_filepath`.
        No pass changes an output. Other keywords are passed over, as ONNX Runtime passes them over.
        """
        _check_own("sess_options", sess_options, SessionOptions)
        check_providers(providers, provider_options)
        self._options = options = copy.deepcopy(sess_options or SessionOptions())
        options.seed = options.seed or default_seed()
        skipped = names("disabled_optimizers", disabled_optimizers or ())
        is_relaxed = options._to_core().level == "relaxed"
        _core.check_session_entries(
            options._entries, is_relaxed or bool(options.optimized_model_filepath)
        )
        if skipped and is_relaxed:
            raise InvalidArgument("disabled_optimizers is not supported together with relaxed")
        folder = options._entries.get(_core.external_data_entry)
        source = Source.of(path_or_bytes, Path(folder).absolute() if folder else None)
        self._source = replace(source, initializers=options._initializers)
        self._open(saves_optimized=bool(options.optimized_model_filepath), skipped=skipped)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        *,
        output_buffers: Mapping[str, NDArray[Any]] | None = None,
        state: State | None = None,
    ) -> list[Any]:
        """The named outputs, or all: arrays, lists, dicts for maps, None for empty optionals.

        An input that is C-contiguous is read in place, and must not change during the run. An
        output named in `output_buffers` is written into that array, which is then returned for it.
        `state` holds the tied inputs, and takes the outputs that are tied to them.
        """
        _check_own("run_options", run_options, RunOptions)
        _check_own("state", state, State)
        buffers = output_buffers or {}
        profile = self._profile
        steps: list[Step] = []
        start = profile.now() if profile else 0.0
        outputs = self._session.run(
            to_inputs(input_feed, self._input_types),
            [] if output_names is None else names("output_names", output_names),
            [(name, to_buffer(name, array)) for name, array in buffers.items()],
            run_options._number() if run_options else None,
            run_options._cancel if run_options else None,
            steps if profile else None,
            state._core if state else None,
        )
        if profile:
            profile.add_run(start, steps)
        return [buffers[name] if name in buffers else from_datum(datum) for name, datum in outputs]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(x) for x in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object = None,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, and there calls `callback(outputs, user_data, error_message)`."""
        _check_own("run_options", run_options, RunOptions)
        wanted, feed = names("output_names", output_names or ()), dict(input_feed)

        def finish() -> None:
            try:
                outputs, message = self.run(wanted, feed, run_options), ""
            except Exception as error:  # the caller may be waiting for the callback
                outputs, message = [], str(error) or repr(error)
            callback(outputs, user_data, message)

        threading.Thread(target=finish).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        _check_own("iobinding", iobinding, IOBinding)
        iobinding._run(self, run_options)

    def new_state(self) -> State:
        """The start of a stream of runs, for a session with `SessionOptions.ties`."""
        return State(self._session.new_state())

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default."""
        return [describe(port) for port in self._session.inputs() if not port.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have one."""
        return [describe(port) for port in self._session.inputs() if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [describe(self._inferred.get(port.name, port)) for port in self._session.outputs()]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        """A copy of the options that the session was made with."""
        return copy.deepcopy(self._options)

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Only checks them, since there is one provider."""
        check_providers(providers, provider_options)

    def disable_fallback(self) -> None:
        """Has no effect, since there is one provider."""

    def enable_fallback(self) -> None:
        """Has no effect, since there is one provider."""

    def end_profiling(self) -> str:
        """Writes the runs so far as a Chrome trace, and returns its path; "" if none was kept."""
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_ns if self._profile else 0

    # ONNX Runtime keeps these four to itself, but libraries read them.

    @property
    def _model_path(self) -> str | None:
        return str(self._source.contents) if isinstance(self._source.contents, Path) else None

    @property
    def _model_bytes(self) -> bytes | None:
        return self._source.contents if isinstance(self._source.contents, bytes) else None

    _providers = property(get_providers)
    _provider_options = property(get_provider_options)

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = ("_session", "_input_types", "_inferred", "_metadata", "_profile")
        return {key: value for key, value in vars(self).items() if key not in rebuilt}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open(saves_optimized=False)

    def _open(self, saves_optimized: bool, skipped: Sequence[str] = ()) -> None:
        options = self._options
        settings = options._to_core()
        model = self._source.load(
            options.memory_limit, settings.level != "none" and not saves_optimized
        )
        for name, size in options._dimensions.items():
            model.fix_dimension(str(name), size, isinstance(name, Denotation))
        self._metadata = ModelMetadata(**model.metadata())
        path = self._model_path
        if saves_optimized:
            optimized = model.copy()
            optimized.optimize([], list(skipped), settings.level)
            self._source.save(optimized, options.optimized_model_filepath)
        try:
            self._inferred = {port.name: port for port in model.inferred_outputs(settings)}
            self._session = _core.Session.take(model, settings)
        except Error as error:
            raise type(error)(f"{path}: {error}" if path else str(error), error.code) from None
        _core.announce(self._session, settings, path or "")
        self._input_types = {port.name: port.type for port in self._session.inputs()}
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None


def _check_own(argument: str, value: object, expected: type) -> None:
    """A script that is half switched passes ONNX Runtime's class of the same name."""
    if value is not None and not isinstance(value, expected):
        given = f"{type(value).__module__}.{type(value).__name__}"
        raise TypeError(f"{argument} must be an isonnx.{expected.__name__}, got {given}")
