using System.Collections.Generic;
using System.Linq;

namespace Duplex
{
    /// <summary>What the manifest's measurements say of the characters that an NPC plays.</summary>
    public static class Verdicts
    {
        /// <summary>Whether the dial moves any character of the blend. Null if that was not measured.</summary>
        public static bool? DialWorks(this Controls controls, string dial)
        {
            controls.Cast.Dials.Named(dial, "dial");
            bool? works = false;
            foreach (var character in controls.Characters)
                works |= character.DialWorks.TryGetValue(dial, out var moves) ? moves : null;
            return works;
        }

        /// <summary>The pairs in the blend whose even mix was measured under the quality floor.</summary>
        public static IEnumerable<WeakBlend> WeakBlends(this Controls controls) =>
            controls.Cast.WeakBlends.Where(
                pair => pair.Characters.All(name => controls.Characters.Any(character => character.Name == name)));
    }
}
