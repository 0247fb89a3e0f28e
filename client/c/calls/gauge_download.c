/* Downloads whole gauge fields from the daemon. */
#include "calls/fields.h"

#include <string.h>

quarkd_status gauge_download_to(const quarkd_gauge *u, uint64_t links, Qd__Action *action, quarkd_phases phases,
                                uint64_t *svd_links, quarkd_error *err)
{
    Qd__DownloadGauge m = QD__DOWNLOAD_GAUGE__INIT;
    m.gauge = u->field.handle;
    m.links = links ? OUTPUT(links) : NULL;
    m.action = action;
    m.phases = phases;
    job_reply *done;
    TRY(job_run(u->field.link, &JOB(download_gauge, DOWNLOAD_GAUGE, &m), &done, err));
    if (svd_links)
        *svd_links = done->result->n_values ? (uint64_t)done->result->values[0] : 0;
    job_reply_free(done);
    return QUARKD_OK;
}

quarkd_status gauge_download(const quarkd_gauge *u, quarkd_spinor **buffer, quarkd_error *err)
{
    *buffer = NULL;
    TRY(check_gauge(u, err));
    TRY(buffer_create(u->field.link, gauge_links_bytes(u), buffer, err));
    return gauge_download_to(u, (*buffer)->field.handle, NULL, u->phases, NULL, err);
}

quarkd_status quarkd_gauge_download(const quarkd_gauge *u, double *links, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && links, err);
    quarkd_spinor *buffer;
    const quarkd_status status = gauge_download(u, &buffer, err);
    if (!status)
        memcpy(links, quarkd_spinor_data(buffer), gauge_links_bytes(u));
    quarkd_spinor_destroy(buffer);
    return status;
}

quarkd_status quarkd_gauge_fatten(const quarkd_gauge *u, const quarkd_action *action, quarkd_phases phases,
                                  double *links, uint64_t *svd_links, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action, err);
    action_message encoded;
    quarkd_spinor *buffer;
    const size_t bytes = 2 * count_sites(u->field.dims) * GAUGE_SITE_BYTES;
    TRY(check_gauge(u, err));
    TRY(encode_action(action, &encoded, err));
    if (!links)
        return gauge_download_to(u, 0, &encoded.message, phases, svd_links, err);
    TRY(buffer_create(u->field.link, bytes, &buffer, err));
    const quarkd_status status = gauge_download_to(u, buffer->field.handle, &encoded.message, phases, svd_links, err);
    if (!status)
        memcpy(links, quarkd_spinor_data(buffer), bytes);
    quarkd_spinor_destroy(buffer);
    return status;
}
