using System;
using System.Collections.Generic;
using System.Linq;

namespace Duplex
{
    /// <summary>Decides for many NPCs in one inference. Only adding NPCs allocates.</summary>
    public sealed class Batch
    {
        readonly INetwork network;
        readonly Port[] inputs, outputs;
        readonly Dictionary<Port, float[]> buffers = new Dictionary<Port, float[]>();
        readonly List<Npc> npcs = new List<Npc>();
        Npc[] deciding = new Npc[0];

        public Batch(Manifest cast, INetwork network)
        {
            if (cast.ForMLAgents)
                throw new CastException("This model is for Behavior Parameters. Export it without --target mlagents.");
            cast.CheckReferences(network);
            Cast = cast;
            this.network = network;
            inputs = cast.Inputs.ToArray();
            outputs = cast.Outputs.Where(port => port.Role == cast.Plays || port.Role == "next_history").ToArray();
        }

        public Manifest Cast { get; }

        /// <summary>Adds an NPC with these controls, which NPCs may share, or else with its own.</summary>
        public Npc Add(Controls controls = null)
        {
            if (controls != null && controls.Cast != Cast)
                throw new CastException("This NPC's personality is from another manifest. Give it the runner's.");
            var npc = new Npc(controls ?? new Controls(Cast));
            npcs.Add(npc);
            if (npcs.Count > deciding.Length)
                Grow(Math.Max(1, 2 * deciding.Length));
            return npc;
        }

        public void Remove(Npc npc) => npcs.Remove(npc);

        /// <summary>Decides for each NPC that has observed since its last decision, and returns how many.</summary>
        public int Decide()
        {
            var count = 0;
            foreach (var npc in npcs)
                if (npc.Prepare())
                    deciding[count++] = npc;
            if (count == 0)
                return 0;
            foreach (var port in inputs)
            {
                var buffer = buffers[port];
                for (var i = 0; i < count; i++)
                    Array.Copy(deciding[i].Row(port), 0, buffer, i * port.Size, port.Size);
                network.SetInput(port, buffer, count);
            }
            network.Run();
            foreach (var port in outputs)
            {
                var buffer = buffers[port];
                network.GetOutput(port, buffer, count);
                for (var i = 0; i < count; i++)
                    Array.Copy(buffer, i * port.Size, deciding[i].Row(port), 0, port.Size);
            }
            for (var i = 0; i < count; i++)
                deciding[i].Decided();
            return count;
        }

        void Grow(int capacity)
        {
            deciding = new Npc[capacity];
            foreach (var port in inputs.Concat(outputs))
                buffers[port] = new float[capacity * port.Size];
        }
    }
}
