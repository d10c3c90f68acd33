// The reasons of the DNS guard: a part of the list in core/reason.hh.
#pragma once

#define PASSGATE_DNS_REASONS(X)
