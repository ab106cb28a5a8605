mechfuse_part(lowering PUBLIC mechfuse_nmodl mechfuse::transforms)
# Loading a mechanism lowers it once, so its header belongs to this target.
mechfuse_offer(mechfuse_lowering ${PROJECT_SOURCE_DIR}/mechanisms/mechanism.h mechanisms/mechanism.h)
