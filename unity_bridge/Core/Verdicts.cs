using System.Collections.Generic;
using System.Linq;

namespace Duplex
{
    /// <summary>What the manifest's measurements say of the characters that an NPC plays.</summary>
    public static class Verdicts
    {
        const float Substantial = 0.2f; // the share of a blend from which a character counts as part of it

        /// <summary>Whether the dial moves any character of the blend. Null if that was not measured.</summary>
        public static bool? DialWorks(this Controls controls, string dial)
        {
            controls.Cast.Dials.Named(dial, "dial");
            bool? works = false;
            foreach (var character in controls.Characters)
                works |= character.DialWorks.TryGetValue(dial, out var moves) ? moves : null;
            return works;
        }

        /// <summary>The pairs whose even mix was measured under the floor, if each has a fifth or more.</summary>
        public static IEnumerable<WeakBlend> WeakBlends(this Controls controls) =>
            controls.Cast.WeakBlends.Where(pair => pair.Characters.All(name => controls.ShareOf(name) >= Substantial));
    }
}
