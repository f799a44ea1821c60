/* Applies every rule to the evidence. A rule is a file in rules/ and a row in diagnosis.c. */
#pragma once

#include "analyze/finding.h"

void diagnose(const struct evidence *evidence, struct findings *empty);
