/* What each request does. */
#pragma once
#include "server/service.h"

/* These give the handlers of the two sockets, whose context is the service. */
endpoint_handlers service_endpoint_handlers(service *);
side_handlers service_side_handlers(service *);
