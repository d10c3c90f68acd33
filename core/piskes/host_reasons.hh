// The reasons of PISKES between hosts: a part of the list in core/reason.hh.
#pragma once

#define PASSGATE_HOST_REASONS(X)
