#include "settings/file.h"

#include <limits.h>
#include <string.h>
#include <yaml.h>

typedef struct {
    const config_visitor *visitor;
    yaml_document_t document;
    size_t line; /* of what is being read, from 0 */
    quarkd_error *err;
} walk;

static const yaml_node_t *node_at(walk *w, int index)
{
    const yaml_node_t *node = yaml_document_get_node(&w->document, index);
    w->line = node->start_mark.line;
    return node;
}

/* Gives the node's text, or NULL unless it is a scalar that a C string can hold. */
static const char *text_of(const yaml_node_t *node)
{
    const char *text = node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
    return text && strlen(text) == node->data.scalar.length ? text : NULL;
}

static bool is_empty(const yaml_node_t *node)
{
    const char *text = node ? text_of(node) : "";
    return text && (!*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0);
}

static quarkd_status set_value(walk *w, bool of_user, const char *key, const yaml_node_t *node)
{
    char joined[PATH_MAX] = "";
    const char *value = text_of(node);
    if (node->type == YAML_SEQUENCE_NODE) {
        value = joined;
        size_t length = 0;
        for (const yaml_node_item_t *i = node->data.sequence.items.start; value && i < node->data.sequence.items.top;
             i++) {
            const char *item = text_of(node_at(w, *i));
            length += item ? (size_t)snprintf(joined + length, sizeof joined - length, length ? ",%s" : "%s", item) : 0;
            value = item && length < sizeof joined ? joined : NULL;
        }
    }
    if (!value || is_empty(node))
        return fail(w->err, QUARKD_INVALID, "%.100s needs one plain value", key);
    return w->visitor->set(w->visitor->context, of_user, key, value, w->err);
}

typedef quarkd_status pair_visitor(walk *, const char *key, const yaml_node_t *value);

static quarkd_status visit_mapping(walk *w, const yaml_node_t *node, pair_visitor *visit)
{
    if (is_empty(node))
        return QUARKD_OK;
    w->line = node->start_mark.line;
    if (node->type != YAML_MAPPING_NODE)
        return fail(w->err, QUARKD_INVALID, "expected lines of the form \"key: value\"");
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *value = node_at(w, pair->value);
        const char *key = text_of(node_at(w, pair->key));
        if (!key)
            return fail(w->err, QUARKD_INVALID, "a key must be a plain word");
        for (const yaml_node_pair_t *earlier = node->data.mapping.pairs.start; earlier < pair; earlier++)
            if (strcmp(key, (char *)yaml_document_get_node(&w->document, earlier->key)->data.scalar.value) == 0)
                return fail(w->err, QUARKD_INVALID, "%.100s is given twice", key);
        TRY(visit(w, key, value));
    }
    return QUARKD_OK;
}

static quarkd_status visit_daemon_key(walk *w, const char *key, const yaml_node_t *value)
{
    return strcmp(key, "users") == 0 ? QUARKD_OK : set_value(w, false, key, value);
}

static quarkd_status visit_user_key(walk *w, const char *key, const yaml_node_t *value)
{
    return set_value(w, true, key, value);
}

static quarkd_status visit_user(walk *w, const char *name, const yaml_node_t *keys)
{
    TRY(w->visitor->begin_user(w->visitor->context, name, w->err));
    return visit_mapping(w, keys, visit_user_key);
}

static quarkd_status visit_users(walk *w, const char *key, const yaml_node_t *value)
{
    return strcmp(key, "users") == 0 ? visit_mapping(w, value, visit_user) : QUARKD_OK;
}

static quarkd_status read_document(walk *w, yaml_parser_t *parser, bool first)
{
    if (!yaml_parser_load(parser, &w->document)) {
        w->line = parser->error == YAML_READER_ERROR ? SIZE_MAX : parser->problem_mark.line;
        return fail(w->err, QUARKD_INVALID, "this is not YAML in UTF-8: %s", parser->problem ? parser->problem : "");
    }
    const yaml_node_t *root = yaml_document_get_root_node(&w->document);
    w->line = w->document.start_mark.line;
    quarkd_status status = first || is_empty(root) ? visit_mapping(w, root, visit_daemon_key)
                                                   : fail(w->err, QUARKD_INVALID, "a second document begins here");
    if (!status)
        status = visit_mapping(w, root, visit_users);
    yaml_document_delete(&w->document);
    return status;
}

quarkd_status config_file_read(const char *path, const config_visitor *visitor, quarkd_error *err)
{
    quarkd_error cause;
    yaml_parser_t parser;
    FILE *file = fopen(path, "rbe");
    if (!file || !yaml_parser_initialize(&parser)) {
        describe_error(err, QUARKD_INVALID, "cannot read %.200s: %m", path);
        if (file)
            fclose(file);
        return QUARKD_INVALID;
    }
    yaml_parser_set_input_file(&parser, file);
    walk w = {visitor, .err = &cause};
    quarkd_status status = read_document(&w, &parser, true);
    while (!status && !parser.stream_end_produced)
        status = read_document(&w, &parser, false);
    yaml_parser_delete(&parser);
    fclose(file);
    if (status && w.line == SIZE_MAX)
        return fail(err, status, "%.200s: %s", path, cause.message);
    return status ? fail(err, status, "%.200s, line %zu: %s", path, w.line + 1, cause.message) : QUARKD_OK;
}
