// Package unusable makes the errors with which a queue provider gives up on a message.
package unusable

import (
	"fmt"

	"github.com/lastcall/lastcall/providers"
)

// Errorf is a [providers.UnusableError].
func Errorf(why providers.Flaw, format string, args ...any) error {
	return &providers.UnusableError{Why: why, Err: fmt.Errorf(format, args...)}
}

// CheckSize refuses a body that is too long to be read.
func CheckSize(body []byte) error {
	if len(body) > providers.MaxBody {
		return Errorf(providers.Oversized, "%d bytes, of at most %d", len(body), providers.MaxBody)
	}
	return nil
}
