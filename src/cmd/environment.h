/* What our own environment says about CUDA's view of the GPUs. */
#pragma once

#include "analyze/numbering.h"

struct cuda_environment environment_for_cuda(void);
