package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pintle.dev/sdk/host"
)

var reasons = map[int32]metav1.StatusReason{
	http.StatusBadRequest:          metav1.StatusReasonBadRequest,
	http.StatusUnauthorized:        metav1.StatusReasonUnauthorized,
	http.StatusForbidden:           metav1.StatusReasonForbidden,
	http.StatusNotFound:            metav1.StatusReasonNotFound,
	http.StatusMethodNotAllowed:    metav1.StatusReasonMethodNotAllowed,
	http.StatusConflict:            metav1.StatusReasonConflict,
	http.StatusUnprocessableEntity: metav1.StatusReasonInvalid,
	http.StatusTooManyRequests:     metav1.StatusReasonTooManyRequests,
	http.StatusInternalServerError: metav1.StatusReasonInternalError,
	http.StatusServiceUnavailable:  metav1.StatusReasonServiceUnavailable,
}

var statuses = map[host.Code]int32{
	host.NotFound:      http.StatusNotFound,
	host.AlreadyExists: http.StatusConflict,
	host.Conflict:      http.StatusConflict,
	host.Forbidden:     http.StatusForbidden,
	host.Invalid:       http.StatusBadRequest,
	host.Unavailable:   http.StatusServiceUnavailable,
	host.Other:         http.StatusInternalServerError,
}

func refusal(code int32, format string, args ...any) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reasons[code], Message: fmt.Sprintf(format, args...),
	}}
}

func unsupported(format string, args ...any) *apierrors.StatusError {
	return refusal(http.StatusMethodNotAllowed, "a Pintle plugin cannot "+format, args...)
}

// statusError is the server's own error if there is one, and otherwise what a server would have said.
func statusError(err error) *apierrors.StatusError {
	var status *apierrors.StatusError
	var failed *host.Error
	switch {
	case errors.As(err, &status):
		return status
	case !errors.As(err, &failed):
		return refusal(http.StatusBadRequest, "%v", err)
	}
	if status = new(apierrors.StatusError); json.Unmarshal(failed.Body, &status.ErrStatus) == nil {
		return status
	}
	code := failed.Status
	if code == 0 {
		code = statuses[failed.Code]
	}
	status = refusal(code, "%s", failed.Message)
	if failed.Code == host.AlreadyExists {
		status.ErrStatus.Reason = metav1.StatusReasonAlreadyExists
	}
	return status
}
