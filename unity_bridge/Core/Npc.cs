using System;
using System.Collections.Generic;
using System.Linq;

namespace Duplex
{
    /// <summary>
    /// One NPC's place in a <see cref="Batch"/>: what it observes, may do, remembers and decided.
    /// Names are the model's tensor names, such as "observation" or "action.move".
    /// </summary>
    public sealed class Npc
    {
        readonly Dictionary<Port, float[]> rows;
        readonly Port[] observations;
        readonly bool[] observed;
        readonly Dictionary<string, float[]> actions;
        readonly float[] personality, context, mask, history;
        readonly Limits maskLimits;

        internal Npc(Controls controls)
        {
            var cast = controls.Cast;
            Controls = controls;
            rows = cast.Inputs.Concat(cast.Outputs).ToDictionary(port => port, port => new float[port.Size]);
            observations = cast.Inputs.Where(port => port.Role == "observation").ToArray();
            observed = new bool[observations.Length];
            actions = cast.Outputs.Where(port => port.Role == cast.Plays)
                .ToDictionary(port => "action" + port.Name.Substring(cast.Plays.Length), Row);
            personality = Row(cast.Input("personality"));
            context = Row(cast.Input("context"));
            mask = Row(cast.Input("action_mask"));
            maskLimits = cast.Input("action_mask")?.Limits;
            history = Row(cast.Input("history"));
            // One row for both, so that each decision's output is the next one's input.
            foreach (var port in cast.Outputs.Where(port => port.Role == "next_history"))
                rows[port] = history;
            Reset();
        }

        public Controls Controls { get; }

        /// <summary>Gives the raw observation, which also asks for a decision.</summary>
        public void Observe(float[] values) => Observe("observation", values);

        /// <summary>Gives one part of the observation. A decision needs every part.</summary>
        public void Observe(string name, float[] values)
        {
            var port = observations.Named(name, "observation");
            if (values.Length != port.Size)
                throw new CastException(
                    $"{name} takes {port.Size} numbers, in shape [{string.Join(", ", port.Shape)}]; " +
                    $"got {values.Length}.");
            port.Limits.CheckObservation(name, values);
            values.CopyTo(rows[port], 0);
            observed[Array.IndexOf(observations, port)] = true;
        }

        /// <summary>Says which choices are allowed from now on: one flag for each, branch after branch.</summary>
        public void Allow(bool[] allowed)
        {
            if (mask == null)
                throw new CastException("This model was trained without masks, and would ignore one. Leave it out.");
            if (allowed.Length != mask.Length)
                throw new CastException($"The mask takes {mask.Length} flags, one a choice; got {allowed.Length}.");
            maskLimits.CheckMask(allowed);
            for (var i = 0; i < mask.Length; i++)
                mask[i] = allowed[i] ? 1 : 0;
        }

        /// <summary>The latest decision, in the game's own ranges. The next one overwrites it.</summary>
        public IReadOnlyList<float> Action(string name = "action") =>
            actions.TryGetValue(name, out var row) ? row : throw CastException.Unknown("action", name, actions.Keys);

        /// <summary>The latest decision on one branch of a discrete action.</summary>
        public int Choice(string name = "action", int branch = 0) => (int)Action(name)[branch];

        /// <summary>Starts a new life: forgets what it has observed, and allows every choice.</summary>
        public void Reset()
        {
            Array.Clear(observed, 0, observed.Length);
            if (history != null)
                Array.Clear(history, 0, history.Length);
            for (var i = 0; i < mask?.Length; i++)
                mask[i] = 1;
        }

        internal float[] Row(Port port) => port == null ? null : rows[port];

        /// <summary>Completes the input rows, if a decision was asked for.</summary>
        internal bool Prepare()
        {
            if (Array.IndexOf(observed, true) < 0)
                return false;
            var missing = Array.IndexOf(observed, false);
            if (missing >= 0)
                throw new CastException($"An NPC has not observed {observations[missing].Name}. Give it every part.");
            if (personality != null)
                Controls.WritePersonality(personality);
            if (context != null)
                Controls.WriteContext(context);
            return true;
        }

        internal void Decided() => Array.Clear(observed, 0, observed.Length);
    }
}
