// The reasons of the handshake queue: a part of the list in core/reason.hh.
#pragma once

#define PASSGATE_FLOOD_REASONS(X)
