//go:build !unfenced

package jetstream

const fenced = true
