using System.Collections.Generic;
using UnityEngine;

namespace Duplex
{
    /// <summary>Parses each manifest once, however many NPCs use it.</summary>
    public static class Manifests
    {
        static readonly Dictionary<TextAsset, Manifest> parsed = new Dictionary<TextAsset, Manifest>();

        /// <summary>The manifest in a component's Manifest field.</summary>
        public static Manifest Load(TextAsset asset, Object owner)
        {
            if (asset == null)
                throw new CastException($"{owner.name} has no manifest. Assign the .json that duplex export wrote.");
            if (!parsed.TryGetValue(asset, out var manifest))
                parsed[asset] = manifest = Manifest.Parse(asset.text);
            return manifest;
        }

        /// <summary>Has an asset parsed anew, after it was exported again.</summary>
        public static void Forget(TextAsset asset) => parsed.Remove(asset);
    }
}
