// Package bus breaks a bus of real processes while clients use it, and checks what the clients saw.
package bus
