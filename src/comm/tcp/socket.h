#pragma once

#include "base/units.h"
#include "comm/tcp/endpoint.h"
#include "comm/tcp/waiting.h"

// No socket here blocks. Those who dial get a LinkFailure, and those who listen an Error.

namespace caravan::tcp {

/// The numeric addresses of a name, IPv4 first.
std::vector<Endpoint> resolve(const Endpoint& endpoint, const Patience& patience);
/// Of a numeric address.
bool is_loopback(const Endpoint& address);

/// Begins to connect to a numeric address. The first write tells how that went.
Descriptor start_connecting(const Endpoint& address);
/// Whether that has succeeded.
bool is_connected(int socket);
/// Tries all addresses of a name at once, and keeps the first that answers.
Descriptor connect_to(const Endpoint& endpoint, const Patience& patience);

/// An empty host means every address, of IPv4 and IPv6.
Descriptor listen_on(const Endpoint& endpoint);
/// Empty if nobody waits, or on failure: see `errno`.
Descriptor accept_from(int listener);

Endpoint own_address(int socket);
Endpoint peer_address(int socket);

/// Caps the kernel's buffers for one of so many links. Returns the most that they take.
Bytes cap_buffers(int socket, size_t link_count);

/// Has the kernel probe an idle link, so that `is_cut` can tell.
void keep_alive(int socket, Duration timeout);
/// Whether the other machine has acknowledged nothing for so long, although asked to. Its kernel
/// answers however slow the process is.
bool is_cut(int socket, Duration timeout);

}  // namespace caravan::tcp
