#include "batch/job_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 4 << 20, MAX_VALUE_BYTES = 16384, MAX_NAME_BYTES = 63, MAX_NESTING = 16 };

static quarkd_status fail_at(const job_file *f, size_t line, const char *message)
{
    return complain(f->error, QUARKD_INVALID, "%.100s, line %zu: %s", f->plan->path, line + 1, message);
}

static quarkd_status refuse_syntax(const job_file *f, const yaml_parser_t *parser, const unsigned char *text)
{
    char message[200];
    size_t line = parser->problem_mark.line;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset && text[i]; i++)
        line += text[i] == '\n';
    snprintf(message, sizeof message, "this is not YAML in UTF-8: %s", parser->problem ? parser->problem : "");
    return fail_at(f, line, message);
}

/* The stream is checked first, because the YAML loader's time grows as the square of the depth, and it would ignore a
 * second document. */
static quarkd_status check_stream(const job_file *f, yaml_parser_t *parser, const unsigned char *text)
{
    for (int depth = 0, documents = 0; !parser->stream_end_produced;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return refuse_syntax(f, parser, text);
        depth += (event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT) -
                 (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT);
        documents += event.type == YAML_MAPPING_START_EVENT && depth == 1;
        const size_t line = event.start_mark.line;
        yaml_event_delete(&event);
        if (depth > MAX_NESTING || documents > 1)
            return fail_at(f, line,
                           documents > 1 ? "a second document begins here" : "the lists are nested too deeply");
    }
    return QUARKD_OK;
}

quarkd_status job_file_load(job_file *f, mapping *root)
{
    FILE *in = fopen(f->plan->path, "rbe");
    unsigned char *text = plan_allocate(f->plan, MAX_FILE_BYTES + 2, 1);
    const size_t size = in ? fread(text, 1, MAX_FILE_BYTES + 1, in) : 0;
    if (!in || ferror(in))
        complain(f->error, QUARKD_INVALID, "cannot read %.200s: %m", f->plan->path);
    else if (size > MAX_FILE_BYTES)
        complain(f->error, QUARKD_INVALID, "%.200s is larger than the 4 MiB that a job file may have", f->plan->path);
    if (in)
        fclose(in);
    f->plan->text = (const char *)text;
    f->plan->text_size = size;
    for (int pass = 0; pass < 2; pass++) {
        yaml_parser_t parser;
        TRY(f->error->status);
        if (!yaml_parser_initialize(&parser))
            return complain(f->error, QUARKD_NO_MEMORY, "the client is out of memory");
        yaml_parser_set_input_string(&parser, text, size);
        if (!pass)
            check_stream(f, &parser, text);
        else if (!yaml_parser_load(&parser, &f->document))
            refuse_syntax(f, &parser, text);
        yaml_parser_delete(&parser);
    }
    TRY(f->error->status);
    if (mapping_open(f, yaml_document_get_root_node(&f->document), KEYS_OF_JOB, root))
        yaml_document_delete(&f->document);
    return f->error->status;
}

static const yaml_node_t *node_at(job_file *f, int index)
{
    return yaml_document_get_node(&f->document, index);
}

/* Gives the node's text, or NULL unless it is a scalar that a C string can hold. */
static const char *text_of(const yaml_node_t *node)
{
    const char *text = node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
    return text && strlen(text) == node->data.scalar.length ? text : NULL;
}

static const yaml_node_t *nth(job_file *f, const yaml_node_t *node, int index)
{
    if (!node || node->type != YAML_SEQUENCE_NODE)
        return index ? NULL : node;
    const yaml_node_item_t *items = node->data.sequence.items.start;
    return index < node->data.sequence.items.top - items ? node_at(f, items[index]) : NULL;
}

static const yaml_node_pair_t *pair_of(job_file *f, const yaml_node_t *node, const char *key, size_t length)
{
    if (node->type != YAML_MAPPING_NODE)
        return NULL;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        const char *name = text_of(node_at(f, pair->key));
        if (name && strlen(name) == length && strncmp(name, key, length) == 0)
            return pair;
    }
    return NULL;
}

const yaml_node_t *value_of(job_file *f, const yaml_node_t *node, const char *key)
{
    const yaml_node_pair_t *pair = pair_of(f, node, key, strlen(key));
    return pair ? node_at(f, pair->value) : NULL;
}

const yaml_node_t *item_of(const mapping *m, const char *key, int index)
{
    return nth(m->file, value_of(m->file, m->node, key), index);
}

const char *text_of_item(const mapping *m, const char *key, int index)
{
    const yaml_node_t *node = item_of(m, key, index);
    const char *text = node ? text_of(node) : NULL;
    if (node && !(text && *text))
        complain(&m->options->error, QUARKD_INVALID, "--%s takes a plain value, or a list of them", key);
    return text && *text ? text : NULL;
}

static bool is_one_of(const char *key, const char *spaced)
{
    char word[64];
    snprintf(word, sizeof word, " %s ", key);
    return strstr(spaced, word);
}

/* Joins a plain value or a list of them into one string, or gives NULL. Momenta are a list of lists. */
static const char *joined(job_file *f, const char *key, const yaml_node_t *value)
{
    char text[MAX_VALUE_BYTES] = "";
    size_t length = 0;
    const bool nested = strcmp(key, "momenta") == 0;
    const yaml_node_t *row, *node;
    for (int i = 0; (row = nth(f, value, i)); i++) {
        if (nested && (!nth(f, row, 2) || nth(f, row, 3)))
            return NULL;
        for (int k = 0; (node = nested ? nth(f, row, k) : k ? NULL : row); k++) {
            const char *word = text_of(node);
            if (!word || !*word ||
                (length += (size_t)snprintf(text + length, sizeof text - length, length ? ",%s" : "%s", word)) >=
                    sizeof text)
                return NULL;
        }
    }
    return length ? plan_text(f->plan, "%s", text) : NULL;
}

/* The message names a key as if it were an option. The first key that it names gives the line number. */
static quarkd_status explain(const mapping *m, const yaml_node_t *place)
{
    char message[QUARKD_MESSAGE_SIZE], *to = message;
    for (const char *start = m->options->error.message, *c = start; (*to++ = *c); c++) {
        const size_t length = c[0] == '-' && c[1] == '-' && (c == start || c[-1] == ' ')
                                  ? strspn(c + 2, "abcdefghijklmnopqrstuvwxyz0123456789-")
                                  : 0;
        if (!length || !is_option(c + 2, length))
            continue;
        const yaml_node_pair_t *pair = place ? NULL : pair_of(m->file, m->node, c + 2, length);
        place = pair ? node_at(m->file, pair->key) : place;
        to--;
        c++;
    }
    return fail_at(m->file, (place ? place : m->node)->start_mark.line, message);
}

quarkd_status mapping_check(const mapping *m)
{
    return m->options->error.status ? explain(m, NULL) : QUARKD_OK;
}

/* Within braces or brackets YAML ends a plain value at each comma, so point:0,0,0,0 falls apart. */
static bool is_cut_at_comma(const yaml_node_t *node, const yaml_node_t *next)
{
    const char *text = text_of(node), *rest = next ? text_of(next) : NULL;
    return text && rest && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           next->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (isdigit((unsigned char)*rest) || *rest == '-' || *rest == '.');
}

/* Gives the value that lacks its quotes, or NULL. */
static const char *find_cut_value(job_file *f, const yaml_node_t *node, const yaml_node_pair_t *pair)
{
    const yaml_node_t *value = node_at(f, pair->value), *word;
    if (node->data.mapping.style == YAML_FLOW_MAPPING_STYLE && pair + 1 < node->data.mapping.pairs.top &&
        is_cut_at_comma(value, node_at(f, pair[1].key)))
        return text_of(value);
    for (int i = 0; (word = nth(f, value, i)); i++)
        if (is_cut_at_comma(word, nth(f, value, i + 1)) && strchr(text_of(word), ':'))
            return text_of(word);
    return NULL;
}

quarkd_status mapping_open(job_file *f, const yaml_node_t *node, option_groups groups, mapping *m)
{
    *m = (mapping){f, node, plan_allocate(f->plan, 1, sizeof(options))};
    if (!node || node->type != YAML_MAPPING_NODE)
        return fail_at(f, node ? node->start_mark.line : 0, "expected lines of the form \"key: value\"");
    quarkd_error *err = &m->options->error;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *value = node_at(f, pair->value);
        const char *key = text_of(node_at(f, pair->key));
        if (!key)
            return fail_at(f, node_at(f, pair->key)->start_mark.line, "a key must be a plain word");
        const char *cut = find_cut_value(f, node, pair);
        if (cut)
            complain(err, QUARKD_INVALID,
                     "%.40s is cut off at a comma after \"%.60s\"; quote the whole value, as in \"point:0,0,0,0\"", key,
                     cut);
        const bool by_item =
            is_one_of(key, groups == KEYS_OF_JOB ? " fields quarks sources measurements " : " files source ");
        const char *text = by_item ? "" : joined(f, key, value);
        options_set(m->options, groups, plan_text(f->plan, "%s", key), text ? text : "false");
        if (!text || !nth(f, value, 0))
            complain(err, QUARKD_INVALID, "--%s needs %s", key,
                     strcmp(key, "momenta") == 0 ? "a list such as [[0, 0, 0], [1, 0, 0]]"
                                                 : "a plain value, or a list of them");
        else if (is_one_of(key, " mass kappa mu naik-epsilon ") && text_of(value) && strchr(text, ','))
            complain(err, QUARKD_INVALID, "--%s is \"%.50s\"; write a decimal point, or a list in brackets", key, text);
        else if (is_one_of(key, " output name ") && !text_of(value))
            complain(err, QUARKD_INVALID, "--%s takes one plain value", key);
        if (err->status)
            return explain(m, node_at(f, pair->key));
    }
    return QUARKD_OK;
}

/* Names are put in lower case, so that Clover and clover are the same job. An exponent's E stays, and so does the name
 * of a quark. */
static const char *in_lower_case(plan *p, const char *key, const char *text)
{
    char *lower = plan_text(p, "%s", text);
    for (char *c = lower; *c && !is_one_of(key, " through-quark strange antiquark "); c++)
        if (c == lower || !(isdigit((unsigned char)c[-1]) || c[-1] == '.'))
            *c = (char)tolower((unsigned char)*c);
    return lower;
}

/* Numbers become numbers, so that 0.10 and 0.1 are the same job. */
static json_t *json_value(const char *text)
{
    double numbers[3 * MAX_MOMENTA];
    const char *rest = text;
    const int count = parse_reals(&rest, numbers, COUNT(numbers));
    json_t *list = json_array();
    for (int i = 0; i < count && !*rest; i++) {
        const bool small = fabs(numbers[i]) < 0x1p53;
        json_array_append_new(list, !small                            ? json_text(text)
                                    : numbers[i] == floor(numbers[i]) ? json_integer((json_int_t)numbers[i])
                                                                      : json_real(numbers[i]));
    }
    json_t *value = !json_array_size(list) ? json_text(text) : json_incref(count > 1 ? list : json_array_get(list, 0));
    json_decref(list);
    return value;
}

entry mapping_entry(const mapping *m, const char *fallback, const void *others, size_t size, int count)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-";
    job_file *f = m->file;
    const char *name = option_text(m->options, "name");
    entry e = {name ? name : fallback, (int)m->node->start_mark.line + 1, plan_keep(f->plan, json_object())};
    bool plain = strlen(e.name) <= MAX_NAME_BYTES && *e.name != '.';
    for (const char *c = e.name; *c; c++)
        plain &= strchr(allowed, *c) || *c == '.' || (unsigned char)*c > 127;
    if (!plain)
        complain(&m->options->error, QUARKD_INVALID,
                 "--name must be up to %d bytes of letters, digits and the signs . _ + -, and not start with a dot",
                 MAX_NAME_BYTES);
    for (int i = 0; i < count; i++)
        if (strcmp(((const entry *)((const char *)others + (size_t)i * size))->name, e.name) == 0)
            complain(&m->options->error, QUARKD_INVALID,
                     "two entries are called \"%s\"; give this one a --name of its own", e.name);
    for (const yaml_node_pair_t *pair = m->node->data.mapping.pairs.start; pair < m->node->data.mapping.pairs.top;
         pair++) {
        const char *key = text_of(node_at(f, pair->key)), *text = option_text(m->options, key);
        if (text &&
            !is_one_of(key,
                       " name files count keep-fields source hits sources quarks channels fit priority deadline tune "))
            json_object_set_new(e.parameters, key, *text ? json_value(in_lower_case(f->plan, key, text)) : json_true());
    }
    return e;
}
