package broker

import (
	"slices"

	"github.com/tidings-mq/tidings/internal/engine"
)

// DefaultFactory names the factory of the connections that no other claims.
const DefaultFactory = "default"

// A Factory is a connection factory kept in the broker, so that clients need no change.
type Factory struct {
	engine.Factory

	// Users are those whose connections the factory claims. Once the broker checks
	// credentials, they alone may ask for it by name, and if there are any, they
	// alone may use its listeners.
	Users  []string
	Target Target
}

// factoryFor picks a connection's factory: by listener, else by name, else by user.
func (r *rules) factoryFor(l Listener, virtualHost string, who *Identity) (Factory, error) {
	if f := r.factory(l.Factory); f != nil {
		return f.grant(who, len(f.Users) == 0)
	}
	// Most clients send the host that they dialled, so an unknown name is no error.
	if f := r.factory(virtualHost); f != nil && f.Name != DefaultFactory {
		return f.grant(who, false)
	}
	for _, f := range r.Factories {
		if slices.Contains(f.Users, who.Name) {
			return f, nil
		}
	}
	if f := r.factory(DefaultFactory); f != nil {
		return *f, nil
	}
	return Factory{Factory: engine.Factory{Name: DefaultFactory}}, nil
}

func (r *rules) factory(name string) *Factory {
	if i := slices.IndexFunc(r.Factories, func(f Factory) bool { return f.Name == name }); i >= 0 {
		return &r.Factories[i]
	}
	return nil
}

func (f *Factory) grant(who *Identity, public bool) (Factory, error) {
	if public || who.user == nil || slices.Contains(f.Users, who.Name) {
		return *f, nil
	}
	return Factory{}, engine.Refuse(engine.ErrForbidden,
		"user %q may not use the factory %q; add the user to factories.%s.users", who.Name, f.Name, f.Name)
}
