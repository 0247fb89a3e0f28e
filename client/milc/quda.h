/* MILC includes this header too. quarkd serves only the calls of quda_milc_interface.h. */
#include "quda_milc_interface.h"
