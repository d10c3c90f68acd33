// The reasons of the link layer: a part of the list in core/reason.hh.
#pragma once

#define PASSGATE_CLL_REASONS(X)
