/* MILC includes this header too. quarkd serves only the calls of the other. */
#include "quda_milc_interface.h"
