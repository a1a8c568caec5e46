/* The bytes of small calls, from when they are posted until every reader is done with them. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "launch/coordinator/coordinator.h"

typedef struct letter {
    ss_mail mail;
    bool is_posted;
    uint32_t done; /* readers; they may drop it before it is posted */
    uint32_t length;
    char *bytes;
} letter;

static int compare_letters(const void *a, const void *b)
{
    const ss_mail *left = &((const letter *)a)->mail, *right = &((const letter *)b)->mail;
    return memcmp(&left->key, &right->key, sizeof left->key);
}

static void free_letter(void *item)
{
    free(((letter *)item)->bytes);
    free(item);
}

static letter *find(ss_coordinator *c, const ss_mail *mail)
{
    letter key = {.mail = *mail};
    letter **found = tfind(&key, &c->mail, compare_letters);
    if (found)
        return *found;
    letter *fresh = malloc(sizeof key);
    if (fresh)
        *fresh = key;
    if (!fresh || !tsearch(fresh, &c->mail, compare_letters))
        ss_panic("out of memory");
    return fresh;
}

static void forget_if_read(ss_coordinator *c, letter *item)
{
    if (!item->is_posted || item->done < item->mail.readers)
        return;
    tdelete(item, &c->mail, compare_letters);
    free_letter(item);
}

void ss_mailbox_post(ss_coordinator *c, const ss_mail *mail, const void *bytes, uint32_t length)
{
    letter *item = find(c, mail);
    free(item->bytes);
    item->bytes = malloc((size_t)length + 1);
    if (!item->bytes)
        ss_panic("out of memory");
    memcpy(item->bytes, bytes, length);
    item->mail = *mail;
    item->length = length;
    item->is_posted = true;
    forget_if_read(c, item);
}

void ss_mailbox_drop(ss_coordinator *c, const ss_mail *mail)
{
    letter *item = find(c, mail);
    item->done++;
    forget_if_read(c, item);
}

bool ss_mailbox_deliver(ss_coordinator *c, ss_client *p)
{
    const ss_mail *wanted = &p->request.mail;
    letter *item = find(c, wanted);
    if (!item->is_posted)
        return false;
    bool fits = (uint64_t)wanted->offset + wanted->bytes <= item->length;
    ss_reply reply = {
        .ok = fits, .made_up = item->mail.made_up, .data_bytes = fits ? wanted->bytes : 0};
    ss_answer(p, reply, fits ? item->bytes + wanted->offset : NULL);
    item->done++;
    forget_if_read(c, item);
    return true;
}

void ss_mailbox_free(ss_coordinator *c)
{
    tdestroy(c->mail, free_letter);
    c->mail = NULL;
}
