/* The stand-in for CUPTI only notes who listens to what. The driver makes the calls. */
#include "standin.h"

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    if (standin_subscriber.callback)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    standin_subscriber.callback = callback;
    *subscriber = (CUpti_SubscriberHandle)&standin_subscriber;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    ((struct subscriber *)subscriber)->enabled[domain][cbid] = enable;
    return CUPTI_SUCCESS;
}
