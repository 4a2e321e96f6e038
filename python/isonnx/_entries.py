"""ONNX Runtime's settings by key. Each is done, cannot change a result or a file, or is refused."""

from collections.abc import Iterable, Mapping

from isonnx._errors import InvalidArgument

# These tune threads, memory and logs, or choose among kernels.
_TUNING_PREFIXES = ("session.intra_op.", "session.inter_op.", "session.log_", "memory.")
_TUNING = {
    "session.disable_prepacking",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.intra_op_thread_affinities",
    "session.prepack.enable_parallel",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.use_ort_model_bytes_directly",
    "session.use_ort_model_bytes_for_initializers",
    "mlas.disable_kleidiai",
    # No 8-bit product saturates here in any case.
    "session.x64quantprecision",
}

# The one value of each that says what isonnx does.
_FIXED = {
    "ep.context_enable": "0",
    "mlas.enable_gemm_fastmath_arm64_bfloat16": "0",
    "optimization.disable_specified_optimizers": "",
    "optimization.enable_cast_chain_elimination": "0",
    "optimization.enable_gelu_approximation": "0",
    "session.allow_released_opsets_only": "0",
    "session.disable_aot_function_inlining": "0",
    "session.disable_cpu_ep_fallback": "0",
    "session.disable_double_qdq_remover": "0",
    "session.disable_quant_qdq": "0",
    "session.enable_quant_qdq_cleanup": "0",
    "session.load_model_format": "ONNX",
    "session.save_model_format": "ONNX",
    "session.set_denormal_as_zero": "0",
    "session.strict_shape_type_inference": "0",
}

# These hold rewrites back. That shows only in a saved model, or where rewrites may change rounding.
_HOLDING_BACK = {
    "optimization.disable_specified_optimizers",
    "session.disable_aot_function_inlining",
    "session.disable_double_qdq_remover",
    "session.disable_qdq_constant_folding",
    "session.disable_quant_qdq",
    "session.qdqisint8allowed",
}

_RUN_TUNING = {
    "disable_synchronize_execution_providers",
    "gpu_graph_id",
    "memory.enable_memory_arena_shrinkage",
}

_PROVIDER_TUNING = {"arena_extend_strategy", "enable_cpu_mem_arena", "use_arena"}

EXTERNAL_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


def check_session_entries(entries: Mapping[str, str], rewrites_show: bool) -> None:
    for key, value in entries.items():
        if key == EXTERNAL_DATA_FOLDER or key in _TUNING or key.startswith(_TUNING_PREFIXES):
            continue
        if _FIXED.get(key) == value or (key in _HOLDING_BACK and not rewrites_show):
            continue
        if key in _HOLDING_BACK:
            detail = " with relaxed or optimized_model_filepath"
        else:
            detail = f" with any value but {_FIXED[key]!r}" if key in _FIXED else ""
        raise InvalidArgument(f"the session config entry {key!r} is not supported{detail}")


def check_run_entry(key: str) -> None:
    if key not in _RUN_TUNING:
        raise InvalidArgument(f"the run config entry {key!r} is not supported")


def check_cpu_provider_options(keys: Iterable[object]) -> None:
    for key in keys:
        if key not in _PROVIDER_TUNING:
            raise InvalidArgument(f"the CPU provider's option {key!r} is not supported")
