package host

import (
	"encoding/json"
	"errors"
)

// Code is the contract's error-code.
type Code uint8

const (
	NotFound Code = iota
	AlreadyExists
	Conflict
	Forbidden
	Invalid
	Unavailable
	Other
)

// Error is a failed call.
type Error struct {
	Code    Code   `json:"-"`
	Message string `json:"-"`
	// Status is 0 unless a server answered.
	Status int32 `json:"status"`
	// Body is the server's Status object, if the host passed it on.
	Body json.RawMessage `json:"body"`
}

func (e *Error) Error() string { return e.Message }

// Is tells whether the host itself, and no server, answered with this code.
func Is(err error, code Code) bool {
	var failed *Error
	return errors.As(err, &failed) && failed.Code == code && failed.Status == 0
}

func failure() error {
	if uint8(reply[0]) == 0 {
		return nil
	}
	failed := &Error{Code: Code(reply[1]), Message: copyText(reply[2], reply[3])}
	if details := view[byte](reply[4], reply[5]); len(details) > 2 {
		if err := json.Unmarshal(details, failed); err != nil {
			return errors.Join(failed, err)
		}
	}
	return failed
}
