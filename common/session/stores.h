/*
 * Where a guest's clients find the interception CA when no variable names it. The launcher makes the files.
 *
 *   /etc/ssl/certs         for curl, wget, git, Python and Go: the CA and the host's roots, as a bundle and by hash
 *   cacerts                of each JDK in /usr/lib/jvm, on PATH or granted: the CA and the roots of the host's bundle
 *   /etc/ssl/openssl.cnf   for Node from nodejs.org, whose roots are built in: the host's settings, and a library
 *                          that Node alone loads, which sets NODE_EXTRA_CA_CERTS if that is missing
 *   ~/.pki/nssdb           for Chromium: the CA
 *
 * The host's own files are not changed, and nor is a store in the workspace or in a writable grant.
 */
#pragma once

#include "session/guest.h"

#define STORES_SYSTEM "/etc/ssl/certs"
#define STORES_BUNDLE "ca-certificates.crt"
#define STORES_INSIDE "/.sharness/stores"     /* where a guest has STORES_CERTS */
#define STORES_MIRRORED "/.sharness/mirrored" /* and where it has the host's STORES_SYSTEM */
#define STORES_OPENSSL "/etc/ssl/openssl.cnf"
#define STORES_NODE_INSIDE "/.sharness/node-trust.so"

/* In the session's folder. */
#define STORES_FOLDER "stores"
#define STORES_CERTS STORES_FOLDER "/certs"
#define STORES_JAVA STORES_CERTS "/java/cacerts"
#define STORES_LINKS STORES_FOLDER "/links"        /* what replaces STORES_SYSTEM */
#define STORES_CONFIG STORES_FOLDER "/openssl.cnf" /* only if the host has one */
#define STORES_NODE STORES_FOLDER "/node-trust.so"
#define STORES_NSS STORES_FOLDER "/nss-%s" /* with setup_guest_name: NSS opens only a store that it may write to */

/* After every grant. It covers the stores that the view shows, and adds NSS's for a guest that runs programs. */
void stores_add_to_view(const struct guest *guest, struct view *view);
