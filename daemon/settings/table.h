/* The one table of settings. */
#pragma once
#include "settings/settings.h"

typedef enum { WHOLE_DAEMON, NOT_IN_FILE, PER_USER, ONE_USER } setting_scope;

typedef struct {
    const char *flag, *value, *variable;
    /* Returns NULL, or what the value should have been. */
    const char *(*set)(settings *, const char *value);
    const char *help;
    setting_scope scope;
} setting;

enum { MAX_SETTINGS = 96 };

extern const setting setting_table[];
extern const int setting_count;
