package selector

import "cmp"

// Limits bound selectors and the XML that they read. A zero field has its default.
type Limits struct {
	// Parse refuses a selector that passes TextBytes or Nesting.
	TextBytes, Nesting int
	// A body that passes XMLBytes or XMLDepth matches no XPath.
	XMLBytes, XMLDepth int
}

// DefaultLimits are set above what applications bring.
var DefaultLimits = Limits{TextBytes: 64 << 10, Nesting: 100, XMLBytes: 4 << 20, XMLDepth: 100}

// These bound a selector's work whatever its size.
const (
	maxLikeCharacters = 1024
	maxXPaths         = 32
)

func (o Options) limits() Limits {
	var set Limits
	if o.Limits != nil && o.Limits.Load() != nil {
		set = *o.Limits.Load()
	}
	return Limits{
		TextBytes: cmp.Or(set.TextBytes, DefaultLimits.TextBytes),
		Nesting:   cmp.Or(set.Nesting, DefaultLimits.Nesting),
		XMLBytes:  cmp.Or(set.XMLBytes, DefaultLimits.XMLBytes),
		XMLDepth:  cmp.Or(set.XMLDepth, DefaultLimits.XMLDepth),
	}
}
