/* PT snapshots that ETW takes, at kernel events. */
#pragma once

#include "decode/support/fault.h"
#include "sources/pt/settings.h"
#include "sources/windows/etw/session.h"

/* Has the ETW session add a snapshot to each of the events of --trace-on. */
bool ipt_triggers_attach(const struct etw_session *session, const struct pt_settings *settings,
                         struct fault *fault);
