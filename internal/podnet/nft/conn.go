package nft

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"

	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

// socketBuffer bounds a transaction, and the kernel's echo of it. The default fits some 200 rules.
const socketBuffer = 16 << 20

// Why [Conn.Check] fails, if not for the kernel's refusal.
var (
	ErrAbsent  = errors.New("is missing")
	ErrAltered = errors.New("is not as it should be")
)

// A Conn reads and changes the tables of one namespace. It is valid during [With] only.
type Conn struct{ nl *nftables.Conn }

// With calls f with a connection to a namespace's nftables.
func With(ns *netns.Namespace, f func(Conn) error) error {
	return ns.WithFD(func(fd int) error {
		nl, err := nftables.New(nftables.WithNetNSFd(fd), nftables.AsLasting(), nftables.WithSockOptions(enlarge))
		if err != nil {
			return fmt.Errorf("opening nftables in %s: %w", ns.ID(), err)
		}
		return errors.Join(f(Conn{nl}), nl.CloseLasting())
	})
}

func enlarge(socket *netlink.Conn) error {
	return errors.Join(socket.SetReadBuffer(socketBuffer), socket.SetWriteBuffer(socketBuffer))
}

// Has reports whether there is a table of that name.
func (c Conn) Has(name string) (bool, error) {
	table, err := c.find(name)
	return table != nil, err
}

func (c Conn) find(name string) (*nftables.Table, error) {
	tables, err := c.nl.ListTablesOfFamily(nftables.TableFamilyINet)
	if err != nil {
		return nil, fmt.Errorf("listing nftables tables: %w", err)
	}
	for _, table := range tables {
		if table.Name == name {
			return table, nil
		}
	}
	return nil, nil
}

// Check compares the kernel's table with want.
func (c Conn) Check(want Table) error {
	table, err := c.find(want.Name)
	switch {
	case err != nil:
		return err
	case table == nil:
		return fmt.Errorf("nftables table %s %w", want.Name, ErrAbsent)
	case table.Flags != 0: // dormant
		return fmt.Errorf("nftables table %s %w", want.Name, ErrAltered)
	}
	chains, err := c.nl.ListChainsOfTableFamily(nftables.TableFamilyINet)
	if err != nil {
		return fmt.Errorf("listing nftables chains: %w", err)
	}
	chains = slices.DeleteFunc(chains, func(chain *nftables.Chain) bool { return chain.Table.Name != want.Name })
	if !slices.EqualFunc(want.Chains, chains, func(want Chain, got *nftables.Chain) bool {
		return want.Name == got.Name && want.Hook.holds(got)
	}) {
		return fmt.Errorf("nftables table %s %w", want.Name, ErrAltered)
	}
	for i, chain := range chains {
		if err := c.checkRules(table, chain, want.Chains[i].Rules); err != nil {
			return fmt.Errorf("chain %s of nftables table %s %w", chain.Name, want.Name, err)
		}
	}
	return nil
}

func (c Conn) checkRules(table *nftables.Table, chain *nftables.Chain, want []Rule) error {
	got, err := c.nl.GetRules(table, chain)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	if !slices.EqualFunc(want, got, func(want Rule, got *nftables.Rule) bool {
		comment, err := want.comment()
		return err == nil && bytes.Equal(comment, got.UserData)
	}) {
		return ErrAltered
	}
	return nil
}

// Ensure makes the kernel's table equal to want, and reports whether it had to write. A table that
// differs is replaced, which empties its sets.
func (c Conn) Ensure(want Table) (wrote bool, err error) {
	table := tableNamed(want.Name)
	// Deleting "just in case" would be simpler, but every deletion waits for an RCU grace period.
	switch err := c.Check(want); {
	case errors.Is(err, ErrAltered):
		c.nl.DelTable(table)
	case !errors.Is(err, ErrAbsent):
		return false, err
	}
	c.nl.CreateTable(table)
	for _, set := range want.Sets {
		if err := c.nl.AddSet(set.in(want.Name), nil); err != nil {
			return false, fmt.Errorf("encoding set %s: %w", set.Name, err)
		}
	}
	// All chains come before any rule, since a rule may name a later one.
	chains := make([]*nftables.Chain, len(want.Chains))
	for i, chain := range want.Chains {
		chains[i] = c.nl.AddChain(&nftables.Chain{
			Table: table, Name: chain.Name,
			Type: chain.Hook.kind, Hooknum: chain.Hook.number, Priority: chain.Hook.priority,
		})
	}
	for i, chain := range want.Chains {
		for _, rule := range chain.Rules {
			comment, err := rule.comment()
			if err != nil {
				return false, err
			}
			c.nl.AddRule(&nftables.Rule{Table: table, Chain: chains[i], Exprs: rule.exprs, UserData: comment})
		}
	}
	return true, c.commit(want.Name)
}

// Delete removes a table, if it is there.
func (c Conn) Delete(name string) error {
	table, err := c.find(name)
	if table == nil {
		return err
	}
	c.nl.DelTable(table)
	return c.commit(name)
}

func (c Conn) commit(table string) error {
	if err := c.nl.Flush(); err != nil {
		return fmt.Errorf("writing nftables table %s: %w", table, err)
	}
	return nil
}
