#include "forms.h"

#include <math.h>
#include <string.h>

static quarkd_status refuse_name(const form *forms, const char *text, size_t length, quarkd_error *err)
{
    char known[256] = "";
    for (const form *f = forms; f->name; f++)
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s",
                 f == forms  ? ""
                 : f[1].name ? ", "
                             : " or ",
                 f->name);
    return complain(err, QUARKD_INVALID, "\"%.*s\" is not %s%s", (int)fmin(40, (double)length), text,
                    forms[1].name ? "one of " : "", known);
}

static quarkd_status refuse_number(const form *f, int place, const char *text, int length, const char *why,
                                   quarkd_error *err)
{
    const char *name = f->numbers;
    for (int i = 0; i < place; i++)
        name = strchr(name, ',') + 1;
    return complain(err, QUARKD_INVALID, "the %.*s of %s:%s is \"%.*s\", which is %s", (int)strcspn(name, ","), name,
                    f->name, f->numbers, length < 40 ? length : 40, text, why);
}

static quarkd_status check_whole(const form_value *v, quarkd_error *err)
{
    for (int i = 0; i < v->count; i++) {
        const double x = v->numbers[i];
        const char kind = v->form->kinds[i];
        const char *why = kind == 'r'                            ? NULL
                          : x != floor(x)                        ? "not a whole number"
                          : kind == 'n' && x < 0                 ? "negative"
                          : fabs(x) > (kind == 'n' ? 1e9 : 4096) ? "too large"
                                                                 : NULL;
        char text[32];
        if (why)
            return refuse_number(v->form, i, text, snprintf(text, sizeof text, "%.15g", x), why, err);
    }
    return QUARKD_OK;
}

quarkd_status form_read(const form *forms, bool joined, const char **text, form_value *v, quarkd_error *err)
{
    const size_t length = strcspn(*text, joined ? ":+" : ":");
    *v = (form_value){forms};
    while (v->form->name && !is_word(*text, length, v->form->name))
        v->form++;
    const form *f = v->form;
    if (!f->name)
        return refuse_name(forms, *text, length, err);
    const int most = (int)strlen(f->kinds);
    const bool has_colon = (*text)[length] == ':';
    *text += length + has_colon;
    v->count = has_colon ? parse_reals(text, v->numbers, most) : 0;
    const bool ended = !**text || (joined && **text == '+');
    if (has_colon && !most)
        return complain(err, QUARKD_INVALID, "%s takes no numbers", f->name);
    if (!ended && v->count == most && (**text == ',' || strchr("0123456789", **text)))
        return complain(err, QUARKD_INVALID, "%s:%s has only %d number%s", f->name, f->numbers, most,
                        most > 1 ? "s" : "");
    if (!ended && v->count && **text != ',')
        return complain(err, QUARKD_INVALID, "\"%.40s\" follows a number, where a comma%s or the end must", *text,
                        joined ? ", a +" : "");
    if (!ended) {
        const char *word = *text + (v->count > 0);
        return refuse_number(f, v->count, word, (int)strcspn(word, joined ? ",+" : ","), "not a finite number", err);
    }
    if (v->count < most && (!f->optional || (has_colon && !v->count)))
        return complain(err, QUARKD_INVALID, "%s:%s needs %d number%s, not %d", f->name, f->numbers, most,
                        most > 1 ? "s" : "", v->count);
    return check_whole(v, err);
}
