/* Gauge fields by way of an array of links in the daemon, of which any process can write or read a block. */
#include "calls/fields.h"

quarkd_status create_link_array(const field *f, holding model, uint64_t *handle, quarkd_error *err)
{
    Qd__CreateLinks m = QD__CREATE_LINKS__INIT;
    m.n_dims = 4;
    m.dims = (int *)f->dims;
    m.fat_and_long = model.fat_and_long;
    job_reply *done;
    TRY(job_run(f->link, &JOB(create_links, CREATE_LINKS, &m), &done, err));
    const quarkd_status status = holding_add(f->link, done, model, handle, err);
    job_reply_free(done);
    return status;
}

static quarkd_status create_links(quarkd_gauge *u, quarkd_error *err)
{
    return create_link_array(&u->field, (holding){.kind = HELD_LINKS, .fat_and_long = u->fat_and_long}, &u->links, err);
}

static quarkd_status begin(quarkd_session *s, const int dims[4], bool fat_and_long, quarkd_phases phases,
                           quarkd_gauge **gauge, quarkd_error *err)
{
    quarkd_gauge *u;
    TRY(gauge_create(s, dims, &u, err));
    u->in_blocks = true;
    u->fat_and_long = fat_and_long;
    u->phases = phases;
    return gauge_hand_over(u, create_links(u, err), gauge);
}

quarkd_status quarkd_gauge_begin(quarkd_session *s, const int dims[4], quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && gauge, err);
    return begin(s, dims, false, QUARKD_NO_PHASES, gauge, err);
}

quarkd_status quarkd_gauge_begin_fat_long(quarkd_session *s, const int dims[4], quarkd_phases phases,
                                          quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && gauge, err);
    return begin(s, dims, true, phases, gauge, err);
}

quarkd_status quarkd_gauge_token(quarkd_gauge *u, quarkd_token *token, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && token, err);
    if (!u->links) {
        TRY(create_links(u, err));
        const quarkd_status status = gauge_download_to(u, u->links, NULL, u->phases, NULL, err);
        if (status)
            gauge_drop_links(u);
        TRY(status);
    }
    const quarkd_status status = holding_token(u->field.link, u->links, token, err);
    /* If a restart has lost the array, a finished field can make another when it is asked again. */
    if (status == QUARKD_LOST && u->field.handle)
        gauge_drop_links(u);
    return status;
}

quarkd_status quarkd_gauge_finish(quarkd_gauge *u, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u, err);
    if (u->field.handle)
        return fail(err, QUARKD_INVALID, "this gauge field is finished already, and cannot be changed");
    TRY(gauge_upload_from(u, u->links, err));
    gauge_drop_links(u);
    return QUARKD_OK;
}

quarkd_status quarkd_gauge_fattened(const quarkd_gauge *from, const quarkd_action *action, quarkd_phases phases,
                                    quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(from && action && gauge, err);
    action_message encoded;
    quarkd_gauge *u;
    TRY(check_gauge(from, err));
    TRY(encode_action(action, &encoded, err));
    TRY(gauge_create_beside(from, &u, err));
    u->fat_and_long = true;
    u->phases = phases;
    u->noise_checksum = from->noise_checksum;
    quarkd_status status = create_links(u, err);
    if (!status)
        status = gauge_download_to(from, u->links, &encoded.message, phases, NULL, err);
    return gauge_hand_over(u, status ? status : quarkd_gauge_finish(u, err), gauge);
}
