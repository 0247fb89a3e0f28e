/* Values of the form NAME or NAME:NUMBERS, as recipes, smearings and sources have. */
#pragma once
#include "options.h"

typedef struct {
    const char *name;
    const char *numbers; /* their names, such as "ALPHA,N" */
    const char *kinds;   /* a letter for each: r for a real, n for a count, and i for a whole number of either sign */
    bool optional;       /* any at the end may be left out */
    int meaning;         /* for the caller */
} form;

typedef struct {
    const form *form;
    int count;
    double numbers[4];
} form_value;

/* Reads one value, up to the end of the text or, with `joined`, up to a +. The list of forms ends with a NULL name. A
 * failure says which part of the value is wrong. */
quarkd_status form_read(const form *, bool joined, const char **text, form_value *, quarkd_error *);
