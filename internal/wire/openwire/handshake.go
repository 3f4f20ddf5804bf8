package openwire

import "time"

const magic = "ActiveMQ"

// unsizedCacheSlots is the size of the cache of a client that states none.
const unsizedCacheSlots = 16383

// WireFormatInfo is the first frame in each direction: what its sender offers.
// Stack traces and frames without a length are never offered, and so never agreed.
type WireFormatInfo struct {
	Format
	// NoDelay keeps a client from turning Nagle's algorithm on.
	NoDelay bool
	// MaxInactivity is how long a silent peer is taken to be alive. Zero is for ever.
	MaxInactivity time.Duration
	// InitialDelay passes before silence starts to count.
	InitialDelay    time.Duration
	MaxFrameSize    int64
	ProviderName    string
	ProviderVersion string
}

// Type implements [Command].
func (*WireFormatInfo) Type() Type { return TypeWireFormatInfo }

// Head implements [Command]. The handshake has no header, so it is empty.
func (*WireFormatInfo) Head() *Header { return &Header{} }

// Agree returns the format that both sides work out from their two offers.
func (w *WireFormatInfo) Agree(peer *WireFormatInfo) Format {
	slots := min(w.CacheSlots, peer.CacheSlots)
	if slots > 0 && peer.CacheSlots == unsizedCacheSlots {
		slots = unsizedCacheSlots
	}
	return Format{Version: min(w.Version, peer.Version), Tight: w.Tight && peer.Tight, CacheSlots: slots}
}

func (w *WireFormatInfo) fields(c *coder) {
	var options []byte
	if !c.reading {
		c.out = append(c.out, magic...)
		options, c.err = AppendMap(nil, w.options())
	} else if string(c.take(len(magic))) != magic {
		c.fail(malformed("the handshake does not start with %q", magic))
	}
	c.int32(&w.Version)
	c.bytes(&options)
	if c.reading {
		if err := CheckMap(options, nil); err != nil {
			c.fail(err)
		}
		w.setOptions(options)
	}
}

// The keys of the options. The misspelling is the protocol's.
const (
	optionTight         = "TightEncodingEnabled"
	optionCache         = "CacheEnabled"
	optionCacheSize     = "CacheSize"
	optionNoDelay       = "TcpNoDelayEnabled"
	optionMaxInactivity = "MaxInactivityDuration"
	optionInitialDelay  = "MaxInactivityDurationInitalDelay"
	optionMaxFrameSize  = "MaxFrameSize"
	optionName          = "ProviderName"
	optionVersion       = "ProviderVersion"
)

func (w *WireFormatInfo) options() []Entry {
	return []Entry{
		{optionTight, w.Tight},
		{optionCache, w.CacheSlots > 0},
		{optionCacheSize, int32(w.CacheSlots)},
		{optionNoDelay, w.NoDelay},
		{optionMaxInactivity, w.MaxInactivity.Milliseconds()},
		{optionInitialDelay, w.InitialDelay.Milliseconds()},
		{optionMaxFrameSize, w.MaxFrameSize},
		{optionName, w.ProviderName},
		{optionVersion, w.ProviderVersion},
	}
}

func (w *WireFormatInfo) setOptions(options []byte) {
	w.Tight = option[bool](options, optionTight)
	if option[bool](options, optionCache) {
		w.CacheSlots = int(option[int32](options, optionCacheSize))
		if w.CacheSlots <= 0 {
			w.CacheSlots = unsizedCacheSlots
		}
	}
	w.NoDelay = option[bool](options, optionNoDelay)
	w.MaxInactivity = Milliseconds(option[int64](options, optionMaxInactivity))
	w.InitialDelay = Milliseconds(option[int64](options, optionInitialDelay))
	w.MaxFrameSize = option[int64](options, optionMaxFrameSize)
	w.ProviderName = option[string](options, optionName)
	w.ProviderVersion = option[string](options, optionVersion)
}

func option[T any](options []byte, key string) T {
	v, _ := Lookup(options, key).(T)
	return v
}

// Milliseconds converts a time span from the wire, keeping it between zero and a century.
func Milliseconds(n int64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(max(n, 0), century.Milliseconds())) * time.Millisecond
}
