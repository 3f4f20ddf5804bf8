//go:build unfenced

package jetstream

// A build without the fence lets a deposed writer go on, and so loses messages.
// It exists to show that the fault tests notice.
const fenced = false
