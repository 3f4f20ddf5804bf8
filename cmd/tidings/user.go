package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/config"
)

// A userFile is the configuration file whose users are being managed.
type userFile struct{ name string }

func newUserCommand() *cobra.Command {
	file := new(userFile)
	command := &cobra.Command{
		Use:   "user",
		Short: "Manage the users in a configuration file",
		Long: `Manage the users in a configuration file. Send a running broker SIGHUP to apply a change.
A password is asked for on a terminal, and otherwise read from standard input.`,
		Example: `  tidings user add operator --admin
  tidings user add shop --send topic:ep.orders --consume 'queue:shop.>' --create 'queue:shop.>' < password.txt`,
	}
	command.PersistentFlags().StringVar(&file.name, "config", "tidings.yaml", "the configuration `file`")
	fromEnvironment(command.PersistentFlags(), "config")
	command.AddCommand(
		file.newAddCommand(),
		file.newListCommand(),
		&cobra.Command{Use: "password NAME", Short: "Set a user's password", Args: cobra.ExactArgs(1), RunE: file.setPassword},
		&cobra.Command{Use: "remove NAME", Short: "Remove a user", Args: cobra.ExactArgs(1), RunE: file.remove},
		&cobra.Command{Use: "hash", Short: "Print the hash of a password, for password-hash", Args: cobra.NoArgs, RunE: printPasswordHash},
	)
	return command
}

func (f *userFile) newAddCommand() *cobra.Command {
	var user config.User
	command := &cobra.Command{
		Use:     "add NAME",
		Short:   "Add a user",
		Long:    "Add a user, creating the file if need be. Without permission flags the user may send, consume and create everywhere.",
		Example: "  tidings user add reports --consume 'topic:ep.>'\n  tidings user add till-7 --certificate till-7.shop.example --send sales",
		Args:    cobra.ExactArgs(1),
		RunE:    func(command *cobra.Command, names []string) error { return f.add(command, names[0], user) },
	}
	command.Flags().BoolVar(&user.Admin, "admin", false, "give every permission")
	command.Flags().StringVar(&user.Certificate, "certificate", "", "log in by a client certificate with this common `name` instead of a password")
	for action, granted := range user.Permissions() {
		command.Flags().StringSliceVar(granted, string(action), nil, "the `destinations` or patterns where the user may "+string(action))
	}
	return command
}

func (f *userFile) add(command *cobra.Command, name string, user config.User) error {
	c, err := config.Load(f.name)
	if errors.Is(err, fs.ErrNotExist) {
		c = new(config.Config)
	} else if err != nil {
		return err
	}
	if _, exists := c.Users[name]; exists {
		return fmt.Errorf("%s already has a user %q; use `tidings user password`, or edit the file", f.name, name)
	}
	if describePermissions(user) == "" {
		user.Send, user.Consume, user.Create = config.Everywhere, config.Everywhere, config.Everywhere
	}
	if user.Certificate == "" && name != broker.AnonymousUser {
		if user.PasswordHash, err = askPasswordHash(command); err != nil {
			return err
		}
	}
	return f.save(command, name, &user, "added, with "+describePermissions(user))
}

func (f *userFile) setPassword(command *cobra.Command, names []string) error {
	user, err := f.find(names[0])
	if err != nil {
		return err
	}
	if user.PasswordHash, err = askPasswordHash(command); err != nil {
		return err
	}
	return f.save(command, names[0], &user, "has a new password")
}

func (f *userFile) remove(command *cobra.Command, names []string) error {
	if _, err := f.find(names[0]); err != nil {
		return err
	}
	return f.save(command, names[0], nil, "removed")
}

func (f *userFile) find(name string) (config.User, error) {
	c, err := config.Load(f.name)
	if err != nil {
		return config.User{}, err
	}
	user, exists := c.Users[name]
	if !exists {
		return user, exitError{fmt.Errorf("%s has no user %q; see `tidings user list`", f.name, name), exitNotFound}
	}
	return user, nil
}

func (f *userFile) save(command *cobra.Command, name string, user *config.User, outcome string) error {
	if err := config.SaveUser(f.name, name, user); err != nil {
		return err
	}
	command.PrintErrf("User %q %s.\nStart the broker with --config %s, or send it SIGHUP if it runs.\n", name, outcome, f.name)
	return nil
}

func (f *userFile) newListCommand() *cobra.Command {
	var result printer
	command := &cobra.Command{
		Use: "list", Short: "List the users and their permissions", Example: "  tidings user list --json", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			c, err := config.Load(f.name)
			if err != nil {
				return err
			}
			names, users := slices.Sorted(maps.Keys(c.Users)), []map[string]any{}
			for _, name := range names {
				user := c.Users[name]
				fields := map[string]any{"name": name, "admin": user.Admin}
				for action, granted := range user.Permissions() {
					fields[string(action)] = append([]string{}, *granted...)
				}
				users = append(users, fields)
			}
			return result.print(users, func(s *sheet) {
				s.row("USER", "PERMISSIONS")
				for _, name := range names {
					s.row(name, describePermissions(c.Users[name]))
				}
			})
		},
	}
	result.attach(command)
	return command
}

func describePermissions(user config.User) string {
	if user.Admin {
		return "admin"
	}
	var parts []string
	for action, granted := range user.Permissions() {
		if len(*granted) > 0 {
			parts = append(parts, string(action)+" "+strings.Join(*granted, ","))
		}
	}
	return strings.Join(parts, "; ")
}

func printPasswordHash(command *cobra.Command, _ []string) error {
	hash, err := askPasswordHash(command)
	if err == nil {
		_, err = fmt.Fprintln(command.OutOrStdout(), hash)
	}
	return err
}

// askPasswordHash takes no password from a flag, where other processes could read it.
func askPasswordHash(command *cobra.Command) (string, error) {
	read := readPasswordLine
	if input, ok := command.InOrStdin().(*os.File); ok && term.IsTerminal(int(input.Fd())) {
		read = func(io.Reader) (string, error) { return typePassword(input, command.ErrOrStderr()) }
	}
	password, err := read(command.InOrStdin())
	if err != nil {
		return "", fmt.Errorf("read the password: %w", err)
	}
	return broker.HashPassword(password)
}

func readPasswordLine(input io.Reader) (string, error) {
	lines := bufio.NewScanner(input)
	lines.Scan()
	return strings.TrimPrefix(lines.Text(), "\uFEFF"), lines.Err()
}

// typePassword reads in raw mode, where Ctrl-C ends the prompt and echo comes back.
func typePassword(input *os.File, prompts io.Writer) (password string, err error) {
	before, err := term.MakeRaw(int(input.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(int(input.Fd()), before)) }()
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{input, prompts}, "")
	if password, err = terminal.ReadPassword("Password: "); err != nil {
		return "", err
	}
	again, err := terminal.ReadPassword("Again: ")
	if err == nil && again != password {
		err = errors.New("the two entries differ")
	}
	return password, err
}
