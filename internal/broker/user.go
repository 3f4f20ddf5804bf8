package broker

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// AnonymousUser names the user whose permissions a client without credentials gets.
const AnonymousUser = "anonymous"

// A User is somebody who may log in, with a password, a certificate or either.
type User struct {
	Name string
	// PasswordHash comes from [HashPassword].
	PasswordHash string
	// Certificate is the common name of the client certificates that stand for the user.
	Certificate string
	// Admin has every permission.
	Admin bool
	// Permissions has, for each action, the destinations and patterns that allow it.
	Permissions map[engine.Action][]message.Destination
}

// May reports whether the user has a permission on a destination, or on all that
// a pattern matches.
func (u *User) May(action engine.Action, d message.Destination) bool {
	if u.Admin {
		return true
	}
	for _, granted := range u.Permissions[action] {
		if granted.Kind == d.Kind && covers(granted.Name, d.Name) {
			return true
		}
	}
	return false
}

// covers reports whether pattern matches every name that wanted does.
func covers(pattern, wanted string) bool {
	if stem, open := cutOpenEnd(wanted); open {
		_, patternIsOpen := cutOpenEnd(pattern)
		return pattern == ">" || patternIsOpen && stem != "" && message.Match(pattern, stem)
	}
	return message.Match(pattern, wanted)
}

func cutOpenEnd(pattern string) (stem string, open bool) {
	if pattern == ">" {
		return "", true
	}
	return strings.CutSuffix(pattern, ".>")
}

// An Identity is the outcome of a login.
type Identity struct {
	// Name is the user's. A broker without users takes the client's word for it.
	Name string
	user *User // nil on a broker without users
}

// May reports whether the identity has a permission. See [User.May].
func (i *Identity) May(action engine.Action, d message.Destination) bool {
	return i.user == nil || i.user.May(action, d)
}

// IsAdmin reports whether the identity has every permission.
func (i *Identity) IsAdmin() bool { return i.user == nil || i.user.Admin }

// honours reports whether an identity established under earlier rules would have
// the same permissions under these.
func (r *rules) honours(i *Identity) bool {
	if i.user == nil {
		return len(r.Users) == 0
	}
	now := r.accounts[i.Name]
	return now != nil && now.Admin == i.user.Admin && (i.Name != AnonymousUser || r.AllowAnonymous) &&
		maps.EqualFunc(now.Permissions, i.user.Permissions, slices.Equal)
}
