package history

import (
	"net/http"
	"regexp"
)

// A Cause is what made the API server refuse a request, where its code does not tell.
type Cause string

// The causes that bear on a verdict.
const (
	RBAC  Cause = "rbac"
	Quota Cause = "quota"
	// WebhookDenied and WebhookDown: a webhook said no, or could not be asked.
	WebhookDenied Cause = "webhook-denied"
	WebhookDown   Cause = "webhook-down"
)

// The API server has no field for these. The patterns are anchored, as a webhook or a policy may quote anything.
const forbidden = `^\S+ ("[^"]*" )?is forbidden: `

var (
	byRBAC = regexp.MustCompile(`^forbidden: User "|` + forbidden +
		`(User "[^"]*" cannot |user "[^"]*" .* is attempting to grant RBAC|cannot set (an ownerRef|blockOwnerDeletion))`)
	byQuota       = regexp.MustCompile(forbidden + `(exceeded quota|status unknown for quota): `)
	byWebhook     = regexp.MustCompile(`^admission webhook "[^"]*" denied`)
	webhookIsDown = regexp.MustCompile(`failed calling webhook|conversion webhook for`)
)

// CauseOf reads one of the API server's refusals. It returns "" for any other cause.
func CauseOf(code int, message string) Cause {
	switch {
	case byWebhook.MatchString(message):
		return WebhookDenied
	case code == http.StatusForbidden && (message == "" || byRBAC.MatchString(message)):
		return RBAC
	case code == http.StatusForbidden && byQuota.MatchString(message):
		return Quota
	case webhookIsDown.MatchString(message):
		return WebhookDown
	}
	return ""
}
