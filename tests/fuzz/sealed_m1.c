/* A code, link or QR object that is accepted has one spelling, and its QR object reads back the same. */
#include "base/text.h"
#include "sealed/envelope.h"
#include "sealed/pasted.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ENVELOPE envelope = {0};
    struct error error;
    if (!envelope_parse((const char *)data, size, &envelope, &error))
        return 0;
    AUTO_FREE char *plain = pasted_text((const char *)data, size, &error);
    AUTO_FREE char *code = envelope_code(&envelope);
    if (!envelope.signature.length || (plain[0] != '{' && !text_ends(plain, code)))
        abort();
    AUTO_FREE char *qr = envelope_qr(&envelope, &error);
    if (!qr)
        return 0;
    AUTO_ENVELOPE again = {0};
    AUTO_FREE char *code_again = envelope_parse(qr, strlen(qr), &again, &error) ? envelope_code(&again) : NULL;
    if (!text_equal(code, code_again))
        abort();
    return 0;
}
