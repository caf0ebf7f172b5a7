using System;
using System.Collections.Generic;

namespace Duplex
{
    /// <summary>
    /// What was chosen for one NPC, as Unity saves it. It holds names, not indices, so that a scene outlives a new
    /// export. Change it through <see cref="Controls"/>.
    /// </summary>
    [Serializable]
    public sealed class ControlSettings
    {
        /// <summary>Characters and their weights. Empty means the cast's first character.</summary>
        public List<Setting> blend = new List<Setting>();

        /// <summary>In an ADAP cast, a direction that is played in place of the blend. Usually empty.</summary>
        public List<float> latent = new List<float>();

        public List<Setting> dials = new List<Setting>();
        public List<Setting> contexts = new List<Setting>();
        public bool hasDifficulty;
        public float difficulty;
    }

    [Serializable]
    public struct Setting
    {
        public string name;
        public float value;

        /// <summary>Stands in for the value in a context that has choices.</summary>
        public string choice;

        public Setting(string name, float value, string choice = null)
        {
            this.name = name;
            this.value = value;
            this.choice = choice;
        }
    }
}
